-- Stores the definitions and the settings that scripts read. Returns whether anything changed.
--creates the store
--include tasks/lib/breaker
--include agents/lib/levels
if call('HSETNX', K.meta, 'id', a.id) == 1 then call('HSET', K.meta, 'format', FORMAT, 'created', now) end
call('HSET', K.meta, 'version', a.id) -- always new, so that workers load the operator's modules again
if call('GET', K.definitions) == a.definitions then return false end

call('SET', K.definitions, a.definitions)
call('HSET', K.meta, 'lease', a.lease, 'backoff', a.backoff, 'keep', a.keep)
for _, name in ipairs({'budget', 'archive'}) do
  if a[name] then call('HSET', K.meta, name, a[name]) else call('HDEL', K.meta, name) end
end
for level, period in pairs(a.periods) do
  local before = setting('period:' .. level)
  if before ~= period then
    call('HSET', K.meta, 'period:' .. level, period, 'mark:' .. level, now)
    if before then emit('clock.changed', nil, nil, {level = level, period = period, before = before}) end
  end
end
-- The change may be the cure.
call('DEL', K.breakers)
for _, member in ipairs(call('HKEYS', K.failing)) do
  local agent, level = member:match('(%S+) (%S+)')
  level_set(agent, level, 'until', nil)
end
reconsider(OUTAGE)
reconsider('*')
emit('definitions.applied')
return true
