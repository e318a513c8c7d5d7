-- Ends an attempt with its outcome. Repeating it with the same token changes nothing.
-- Takes:   task, token, position, entries, random (0 to 1, for jitter), type, and by type: output, text and
--          inbox_read for done; error, reason, retry and provider for failed; reason and ms for deferred;
--          waiting_for, reason, request, until, scope and ms for waiting.
-- Changes: the task's journal and state, its parent, and a tick's level. Logs task.done, task.failed, task.retried,
--          task.deferred, task.waiting or task.queued.
-- Returns: the task's new state.
--include tasks/lib/endings
--include tasks/lib/journal
local LONGEST_BACKOFF_MS = 300000
local WIDEST_SPREAD = 3600 -- times `backoff`
if call('HGET', K.task(args.task), 'ended') == args.token then return call('HGET', K.task(args.task), 'state') end
local t = leased_task()
append_entries(t)
set(t, {ended = args.token})

local function postpone(ms, event, reason, raw)
  if ms <= 0 then return queue_task(t, event, {reason = reason}, raw) end
  withdraw(t)
  set(t, {reason = reason})
  set_timer(t, now + ms)
  move(t, 'scheduled', event, {reason = reason, due = t.due}, raw)
end

local function retry_or_fail()
  local used = t.attempts - (get(t, 'spent') or 0)
  if not args.retry or used >= (tonumber(get(t, 'max_attempts')) or policy(t.agent).max_attempts) then return fail(t, args) end
  unset(t, 'counted')
  local ms = math.min(setting('backoff') * 2 ^ (used - 1), LONGEST_BACKOFF_MS) * (0.75 + args.random / 2)
  postpone(math.ceil(ms), 'task.retried', args.reason, {error = args.error})
end

-- The more tasks wait for a model, the more rarely each retries, or a backlog would fill the log with its tries.
-- All come back as soon as one call succeeds.
local function defer()
  if args.ms > 0 then call('SADD', K.deferred(lane_of(t)), t.id) end
  local model = get(t, 'down')
  if args.ms <= 0 or not (model and breaker(model).resumes) then return postpone(args.ms, 'task.deferred', args.reason) end
  local spread = t.kind == 'tick' and 0 or math.min(call('ZCARD', K.starved(OUTAGE)), WIDEST_SPREAD)
  postpone(args.ms + math.floor(args.random * spread * setting('backoff')), 'task.deferred', args.reason)
  set(t, {scope = OUTAGE})
  call('ZADD', K.starved(OUTAGE), t.seq, t.id)
end

-- What the task wants to wait for may have happened while it ran.
local function wait_is_over()
  if args.waiting_for == 'budget' then return not exceeded_unit(args.scope, cjson.decode(get(t, 'wanted'))) end
  if args.waiting_for ~= 'children' then return false end
  local news = get(t, 'news')
  return (tonumber(get(t, 'pending')) or 0) <= 0 or news == 'setback' or (news and args['until'] == 'any')
end

local function wait()
  if wait_is_over() then return queue_task(t) end
  withdraw(t)
  set(t, {waiting_for = args.waiting_for, reason = args.reason, request = args.request, scope = args.scope, ['until'] = args['until']})
  if args.ms then set_timer(t, now + args.ms) end
  move(t, 'waiting', 'task.waiting', {waiting_for = args.waiting_for, reason = args.reason, due = t.due}, {request = args.request})
  if args.waiting_for == 'budget' then
    add_budget_waiter(t)
  elseif t.kind == 'tick' then
    free_level(t)
  end
end

if args.type == 'done' and args.inbox_read and call('LLEN', K.mail(t.id)) > args.inbox_read then
  queue_task(t)
elseif args.type == 'done' then
  end_as(t, 'done', args)
elseif args.type == 'failed' then
  retry_or_fail()
elseif args.type == 'deferred' then
  defer()
else
  wait()
end
assign_tasks()
return t.state
