-- Ends a look. What the probe saw and the signal that tells of it are stored together, or not at all.
--include agents/lib/signals
local key, member = K.probes(a.agent), a.agent .. ' ' .. a.id
if call('HGET', key, a.id .. ':token') ~= a.token then return false end
if a.signal then
  check_inbox(a.agent)
  check_room()
  add_signal(a.agent, a.signal, 'probe', a.urgent)
  ring()
end
if a.files then call('HSET', key, a.id .. ':files', a.files) end
if a.state then
  call('HSET', key, a.id .. ':state', a.state)
  if a.failure then call('HSET', K.probes_failing, member, a.failure) else call('HDEL', K.probes_failing, member) end
end
call('HDEL', key, a.id .. ':token')
call('ZADD', K.probes_due(call('HGET', key, 'queue')), a.next, member)
return true
