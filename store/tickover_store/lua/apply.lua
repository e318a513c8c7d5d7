-- Stores the definitions and the settings that scripts read. Returns whether anything changed.
--creates the store
--include spending
if call('HSETNX', K.meta, 'id', a.id) == 1 then call('HSET', K.meta, 'format', FORMAT, 'created', now) end
if call('HGET', K.meta, 'version') == a.version then return false end

call('SET', K.definitions, a.definitions)
call('HSET', K.meta, 'version', a.version, 'lease', a.lease, 'backoff', a.backoff, 'keep', a.keep)
if a.budget then call('HSET', K.meta, 'budget', a.budget) else call('HDEL', K.meta, 'budget') end
for level, period in pairs(a.periods) do
  local before = setting('period:' .. level)
  if before ~= period then
    call('HSET', K.meta, 'period:' .. level, period, 'mark:' .. level, now)
    if before then emit('clock.changed', nil, nil, {level = level, period = period, before = before}) end
  end
end
call('DEL', K.breakers) -- the change may be the cure
reconsider('*')
emit('definitions.applied', nil, nil, {version = a.version})
return true
