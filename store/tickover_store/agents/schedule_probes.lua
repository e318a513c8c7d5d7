-- Sets an agent's probes. One that stays keeps what it last saw.
-- Takes:   agent, queue, timeouts (by probe id), version (of the definitions).
-- Changes: the agent's `probes`, and the queue's `probes_due`.
-- Returns: nothing of use.
--include agents/lib/applying
check_version()
local key = K.probes(args.agent)
local old = fields(key, {'queue', 'timeouts'})
for id in pairs(old.timeouts and cjson.decode(old.timeouts) or {}) do
  local member = args.agent .. ' ' .. id
  if not args.timeouts[id] or old.queue ~= args.queue then
    call('ZREM', K.probes_due(old.queue), member)
    call('HDEL', key, id .. ':token')
  end
  if not args.timeouts[id] then
    call('HDEL', key, id .. ':2:state', id .. ':state', id .. ':files', id .. ':defined')
    call('HDEL', K.probes_failing, member)
  end
end
if not next(args.timeouts) then return old.queue and call('DEL', key) end

call('HSET', key, 'queue', args.queue, 'timeouts', cjson.encode(args.timeouts))
for id in pairs(args.timeouts) do
  call('HSETNX', key, id .. ':defined', now)
  if call('HEXISTS', key, id .. ':token') == 0 then call('ZADD', K.probes_due(args.queue), now, args.agent .. ' ' .. id) end
end
