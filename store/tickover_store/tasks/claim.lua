-- A worker answers a doorbell. The same token gets the same claim again.
-- Takes:   task, token (new), worker, entries (the most to return of its journal).
-- Changes: the task from `queued` to `running`, under a lease. Logs task.started. A task that a bulk cancel has yet
--          to reach is cancelled instead, and in a stopped namespace it goes back in line.
-- Returns: {task, journal, inbox, version, origin}, or nothing if the task is no longer this worker's to take.
--include tasks/lib/selections
local t = find_task(args.task)
if not t or t.worker ~= args.worker then return end
local cancelling = t.state == 'queued' and pending_cancel(t)
if cancelling then
  actor = cancelling.actor
  cancel(t, cancelling.message, cancelling.keep_time)
  return assign_tasks()
elseif t.state == 'queued' and is_stopped() then
  withdraw(t)
  return enqueue(t)
elseif t.state == 'queued' then
  call('ZREM', K.rung, t.id)
  call('ZADD', K.leases, now + setting('lease'), t.id)
  call('HDEL', K.worker(args.worker), 'deaf')
  call('HSETNX', K.task(t.id), 'started', now)
  unset(t, 'news', 'down', 'reservation') -- a call that was lost stays charged
  -- Coming back from a wait, a deferral or a lost worker continues the same attempt.
  set(t, {token = args.token, claimed = now, moved = now, attempts = t.attempts + call('HSETNX', K.task(t.id), 'counted', 1)})
  move(t, 'running', 'task.started', {worker = args.worker, attempt = t.attempts})
elseif t.token ~= args.token then
  return
end
return {task = task_hash(t.id), journal = call('LRANGE', K.journal(t.id), 0, args.entries - 1),
  inbox = call('LRANGE', K.mail(t.id), 0, -1), version = call('HGET', K.meta, 'version'),
  origin = fields(K.agent(t.agent), {'template', 'variables'})}
