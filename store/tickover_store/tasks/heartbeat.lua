-- A worker says that it lives, and renews its leases. Returns the tokens of those that it has lost.
--include tasks/lib/backlog
local lease, lost = setting('lease'), {}
call('ZADD', K.workers, now, a.name)
call('HSET', K.worker(a.name), 'queue', a.queue, 'slots', a.slots, 'host', a.host, 'pid', a.pid)
for token, id in pairs(a.leases) do
  if call('HGET', K.task(id), 'token') == token then
    call('ZADD', K.leases, now + lease, id)
  else
    lost[#lost + 1] = token
  end
end
count_vacancies(a.name)
ring()
return {lost = lost, lease = lease, version = call('HGET', K.meta, 'version')}
