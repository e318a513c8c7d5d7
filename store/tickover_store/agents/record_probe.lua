-- Ends a look. What the probe saw and the signal that tells of it are stored together, or not at all.
-- Takes:   agent, id, token, next, state, failure, baseline, signal, urgent.
-- Changes: the probe's state, baseline (the field `files`, for any kind) and due time, and
--          the agent's signals. Logs signal.received.
-- Returns: false if the probe is no longer leased under this token.
--include agents/lib/signals
local key, member = K.probes(args.agent), args.agent .. ' ' .. args.id
if call('HGET', key, args.id .. ':token') ~= args.token then return false end
if args.signal then
  check_signal_limit(args.agent)
  check_room()
  add_signal(args.agent, args.signal, 'probe', args.urgent)
  assign_tasks()
end
if args.baseline then call('HSET', key, args.id .. ':files', args.baseline) end
if args.state then
  call('HSET', key, args.id .. ':2:state', args.state)
  if args.failure then call('HSET', K.probes_failing, member, args.failure) else call('HDEL', K.probes_failing, member) end
end
call('HDEL', key, args.id .. ':token')
call('ZADD', K.probes_due(call('HGET', key, 'queue')), args.next, member)
return true
