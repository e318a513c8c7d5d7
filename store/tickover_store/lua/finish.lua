-- Ends an attempt with its outcome. Returns the task's new state.
--include endings
--include journal
local LONGEST_BACKOFF_MS = 300000
if call('HGET', K.task(a.task), 'ended') == a.token then return call('HGET', K.task(a.task), 'state') end
local t = leased_task()
append_entries(t)
set(t, {ended = a.token})

local function later(ms, event, reason, raw)
  if ms <= 0 then return queue_task(t, event, {reason = reason}, raw) end
  withdraw(t)
  set(t, {reason = reason})
  set_timer(t, now + ms)
  move(t, 'scheduled', event, {reason = reason, due = now + ms}, raw)
end

local function retry_or_fail()
  local used = t.attempts - (get(t, 'spent') or 0)
  if not a.retry or used >= (tonumber(get(t, 'max_attempts')) or policy(t.agent).max_attempts) then return fail(t, a) end
  unset(t, 'counted')
  local ms = math.min(setting('backoff') * 2 ^ (used - 1), LONGEST_BACKOFF_MS) * a.jitter
  later(math.ceil(ms), 'task.retried', a.reason, {error = a.error})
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
    call('ZADD', K.starved(a.scope), t.seq, t.id)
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
  later(a.ms, 'task.deferred', a.reason)
else
  wait()
end
ring()
return t.state
