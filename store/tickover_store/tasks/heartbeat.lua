-- A worker says that it lives, and renews its leases.
-- Takes:   name, queue, slots, host, pid, leases (token to task id).
-- Changes: the worker's record and free slots, and the expiry of its leases. Assigns it tasks if it has room.
-- Returns: {lost (the tokens of leases that it no longer holds), lease (in ms), version}.
--include tasks/lib/backlog
local lease, lost = setting('lease'), {}
call('ZADD', K.workers, now, args.name)
call('HSET', K.worker(args.name), 'queue', args.queue, 'slots', args.slots, 'host', args.host, 'pid', args.pid)
for token, id in pairs(args.leases) do
  if call('HGET', K.task(id), 'token') == token then
    call('ZADD', K.leases, now + lease, id)
  else
    lost[#lost + 1] = token
  end
end
update_free_slots(args.name)
assign_tasks()
return {lost = lost, lease = lease, version = call('HGET', K.meta, 'version')}
