-- Mends what crashes and lost messages leave, and wakes what is due.
-- Takes:   nothing.
-- Changes: silent workers, expired leases, unanswered doorbells and due timers, a batch of each, and a step of the
--          bulk operations. Logs task.retried, task.failed, task.queued, task.decided or task.cancelled.
-- Returns: the ms until the next timer, or nothing.
--include tasks/lib/bulk_steps
--include tasks/lib/decisions
--include tasks/lib/workers
local BATCH = 25
local lease, more = setting('lease'), false

local function overdue(key)
  local found = {}
  for _, id in ipairs(call('ZRANGE', key, '-inf', now, 'BYSCORE', 'LIMIT', 0, BATCH)) do
    found[#found + 1] = id
    call('ZREM', key, id)
  end
  more = more or #found == BATCH
  local i = 0
  return function() -- reads each task only when its turn comes, as one ending may end another
    while i < #found do
      i = i + 1
      local t = find_task(found[i])
      if t then return t end
    end
  end
end

local function lose(t)
  if count(t, 'lost') <= LIMIT.LOST_ATTEMPTS then
    return queue_task(t, 'task.retried', {reason = 'its worker was lost', worker = t.worker, lost = true})
  end
  fail(t, {error = failure('worker_lost', 'Its worker was lost more than ' .. LIMIT.LOST_ATTEMPTS ..
    ' times. Look for what kills the workers, then requeue it.')})
end

-- If nobody has swept for a while, Redis was away, and live workers could not renew either.
if now - (setting('swept') or now) > lease / 3 then call('HSET', K.meta, 'grace', now + lease / 2) end
call('HSET', K.meta, 'swept', now)
if now >= (setting('grace') or 0) then
  for _, name in ipairs(call('ZRANGE', K.workers, '-inf', now - lease, 'BYSCORE')) do forget_worker(name) end
  for t in overdue(K.leases) do
    if t.state == 'running' then lose(t) end
  end
end

for t in overdue(K.rung) do
  if t.state == 'queued' and t.worker then
    if call('EXISTS', K.worker(t.worker)) == 1 then call('HSET', K.worker(t.worker), 'deaf', now + lease) end
    reassign(t)
  end
end

for t in overdue(K.timers) do
  if waits_for_person(t) then
    decide(t, {type = 'expired'})
  elseif t.waiting_for == 'budget' then
    wait_for_budget(t, t.scope)
    look_for_room(t.scope)
  elseif t.state == 'scheduled' or t.state == 'waiting' then
    queue_task(t)
  end
end
more = continue_operations() or more
assign_tasks()
if more then return 0 end
local soonest = call('ZRANGE', K.timers, 0, 0, 'WITHSCORES')[2]
return soonest and math.max(soonest - now, 0)
