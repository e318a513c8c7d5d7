-- A worker answers a doorbell. Returns nothing if the task is no longer its to take.
--include tasks/lib/backlog
local t = find_task(a.task)
if not t or t.worker ~= a.worker then return end
if t.state == 'queued' then
  call('ZREM', K.rung, t.id)
  call('ZADD', K.leases, now + setting('lease'), t.id)
  call('HDEL', K.worker(a.worker), 'deaf')
  call('HSETNX', K.task(t.id), 'started', now)
  unset(t, 'news', 'down', 'reservation') -- a call that was lost stays charged
  -- Coming back from a wait, a snooze or a lost worker continues the same attempt.
  set(t, {token = a.token, attempts = t.attempts + call('HSETNX', K.task(t.id), 'counted', 1)})
  move(t, 'running', 'task.started', {worker = a.worker, attempt = t.attempts})
elseif t.token ~= a.token then
  return
end
return {task = everything(t.id), journal = call('LRANGE', K.journal(t.id), 0, -1),
  mail = call('LRANGE', K.mail(t.id), 0, -1), version = call('HGET', K.meta, 'version'),
  origin = fields(K.agent(t.agent), {'template', 'variables'})}
