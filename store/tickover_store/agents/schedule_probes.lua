-- Makes an agent's probes exactly `a.timeouts` (by id). One that stays keeps what it last saw.
local key = K.probes(a.agent)
local old = fields(key, {'queue', 'timeouts'})
for id in pairs(old.timeouts and cjson.decode(old.timeouts) or {}) do
  local member = a.agent .. ' ' .. id
  if not a.timeouts[id] or old.queue ~= a.queue then
    call('ZREM', K.probes_due(old.queue), member)
    call('HDEL', key, id .. ':token')
  end
  if not a.timeouts[id] then
    call('HDEL', key, id .. ':state', id .. ':files', id .. ':defined')
    call('HDEL', K.probes_failing, member)
  end
end
if not next(a.timeouts) then return old.queue and call('DEL', key) end

call('HSET', key, 'queue', a.queue, 'timeouts', cjson.encode(a.timeouts))
for id in pairs(a.timeouts) do
  call('HSETNX', key, id .. ':defined', now)
  if call('HEXISTS', key, id .. ':token') == 0 then call('ZADD', K.probes_due(a.queue), now, a.agent .. ' ' .. id) end
end
