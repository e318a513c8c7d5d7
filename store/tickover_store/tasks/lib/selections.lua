-- Cancelling or requeueing many tasks, which a sorted set lists. The operation is {action, states, message, fresh}.
--include tasks/lib/requeueing
local ATTENDED_MS = 2000 -- for this long after its caller's last step, the sweep leaves it to the caller
local BYTES_PER_CHANGE = 20000

local function act_on(t, op)
  if op.action == 'requeue' and op.states[t.state] then
    check_requeue(t)
    requeue(t, 'person', op.fresh)
  elseif op.states[t.state] then
    cancel(t, op.message, false, true)
  elseif op.action == 'requeue' or t.state ~= 'cancelled' then
    refuse('Refused', 'Task ' .. t.id .. ' is now ' .. t.state .. ', so it was left alone.')
  end
end

function CONTINUE.selection(op)
  local results, key = {}, K.selection(op.id)
  while has_allowance() and call('EXISTS', key) == 1 do
    local id = call('ZPOPMIN', key)[1]
    local ok, why = pcall(function() act_on(require_task(id), op) end)
    if not ok and not (type(why) == 'table' and why.refusal) then error(why) end
    results[#results + 1] = ok and {task = task_hash(id)} or {id = id, refusal = why.message}
    use_allowance(CHANGE + call('HSTRLEN', K.task(id), 'input') / BYTES_PER_CHANGE)
  end
  local finished = call('EXISTS', key) == 0
  if finished then call('SREM', K.cancelling, op.id) end
  save_unless(finished, op)
  return results
end

-- The operation that will cancel this task when it gets to it, if there is one.
local function pending_cancel(t)
  if call('EXISTS', K.bulk) == 0 then return end
  local selections = call('SMEMBERS', K.cancelling)
  for _ = 0, LIMIT.TASK_DEPTH do
    for _, id in ipairs(selections) do
      local op = call('ZSCORE', K.selection(id), t.id) and find_operation('selection', id)
      if op and op.states[t.state] then return op end
    end
    local op = t.parent and find_operation('descendants', t.parent)
    if op and tonumber(t.seq) > tonumber(op.after or 0) and tonumber(t.seq) <= tonumber(op.through) then return op end
    t = t.parent and find_task(t.parent)
    if not t then return end
  end
end
