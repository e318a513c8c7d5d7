-- Stops or starts the whole namespace. Setting the switch as it is changes nothing.
-- Takes:   stopped, reason, at_once (take running tasks from their workers, some of them in each call).
-- Changes: `stopped` in `meta`. Logs namespace.stopped or namespace.started, and task.deferred for each task taken.
-- Returns: whether more running tasks are left to take.
--include tasks/lib/backlog
local BATCH = 40
if args.stopped and not is_stopped() then
  call('HSET', K.meta, 'stopped', cjson.encode({since = now, by = actor and actor.actor, reason = args.reason}))
  emit('namespace.stopped', nil, nil, {reason = args.reason})
elseif not args.stopped and call('HDEL', K.meta, 'stopped') == 1 then
  emit('namespace.started')
  for _, queue in ipairs(call('SMEMBERS', K.queues)) do changed_queues[queue] = true end
  assign_tasks()
end
if not args.at_once then return false end
for _, id in ipairs(call('ZRANGE', K.leases, 0, BATCH - 1)) do
  queue_task(find_task(id), 'task.deferred', {reason = 'The namespace was stopped.'})
end
return call('EXISTS', K.leases) == 1
