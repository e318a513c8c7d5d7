-- Ends an attempt with its outcome. Returns the task's new state.
--include tasks/lib/endings
--include tasks/lib/journal
local LONGEST_BACKOFF_MS = 300000
local WIDEST_SPREAD = 3600 -- times `backoff`
if call('HGET', K.task(a.task), 'ended') == a.token then return call('HGET', K.task(a.task), 'state') end
local t = leased_task()
append_entries(t)
set(t, {ended = a.token})

local function later(ms, event, reason, raw)
  if ms <= 0 then return queue_task(t, event, {reason = reason}, raw) end
  withdraw(t)
  set(t, {reason = reason})
  set_timer(t, now + ms)
  move(t, 'scheduled', event, {reason = reason, due = t.due}, raw)
end

local function retry_or_fail()
  local used = t.attempts - (get(t, 'spent') or 0)
  if not a.retry or used >= (tonumber(get(t, 'max_attempts')) or policy(t.agent).max_attempts) then return fail(t, a) end
  unset(t, 'counted')
  local ms = math.min(setting('backoff') * 2 ^ (used - 1), LONGEST_BACKOFF_MS) * (0.75 + a.random / 2)
  later(math.ceil(ms), 'task.retried', a.reason, {error = a.error})
end

-- The more tasks wait for a model, the more rarely each looks, or a backlog would fill the log with its tries.
-- All come back as soon as one call succeeds.
local function snooze()
  if a.ms > 0 then call('SADD', K.deferred(lane_of(t)), t.id) end
  local model = get(t, 'down')
  if a.ms <= 0 or not (model and breaker(model).resumes) then return later(a.ms, 'task.deferred', a.reason) end
  local spread = t.kind == 'tick' and 0 or math.min(call('ZCARD', K.starved(OUTAGE)), WIDEST_SPREAD)
  later(a.ms + math.floor(a.random * spread * setting('backoff')), 'task.deferred', a.reason)
  set(t, {scope = OUTAGE})
  call('ZADD', K.starved(OUTAGE), t.seq, t.id)
end

-- What the task wants to wait for may have happened while it ran.
local function wait_is_over()
  if a.waiting_for == 'budget' then return not short_of(a.scope, cjson.decode(get(t, 'wanted'))) end
  if a.waiting_for ~= 'children' then return false end
  local news = get(t, 'news')
  return (tonumber(get(t, 'pending')) or 0) <= 0 or news == 'setback' or (news and a['until'] == 'any')
end

local function wait()
  if wait_is_over() then return queue_task(t) end
  withdraw(t)
  set(t, {waiting_for = a.waiting_for, reason = a.reason, request = a.request, scope = a.scope, ['until'] = a['until']})
  if a.ms then set_timer(t, now + a.ms) end
  move(t, 'waiting', 'task.waiting', {waiting_for = a.waiting_for, reason = a.reason, due = t.due}, {request = a.request})
  if a.waiting_for == 'budget' then
    starve(t)
  elseif t.kind == 'tick' then
    free_level(t)
  end
end

if a.type == 'done' and a.mail_read and call('LLEN', K.mail(t.id)) > a.mail_read then
  queue_task(t)
elseif a.type == 'done' then
  conclude(t, 'done', a)
elseif a.type == 'failed' then
  retry_or_fail()
elseif a.type == 'snoozed' then
  snooze()
else
  wait()
end
ring()
return t.state
