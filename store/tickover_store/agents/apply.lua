-- Stores the definitions, and the settings that scripts read.
-- Takes:   id (the new version), definitions, periods, lease, backoff, keep, budget, archive.
-- Changes: `meta` and `definitions`. New definitions also end every backoff and close every breaker. Logs
--          definitions.applied and clock.changed.
-- Returns: whether the definitions differ from those that it had.
--creates the store
--include tasks/lib/breaker
--include agents/lib/levels
if call('HSETNX', K.meta, 'id', args.id) == 1 then call('HSET', K.meta, 'format', FORMAT, 'created', now) end
call('HSET', K.meta, 'version', args.id) -- always new, so that workers load the operator's modules again
if call('GET', K.definitions) == args.definitions then return false end

call('SET', K.definitions, args.definitions)
call('HSET', K.meta, 'lease', args.lease, 'backoff', args.backoff, 'keep', args.keep)
for _, name in ipairs({'budget', 'archive'}) do
  if args[name] then call('HSET', K.meta, name, args[name]) else call('HDEL', K.meta, name) end
end
for level, period in pairs(args.periods) do
  local before = setting('period:' .. level)
  if before ~= period then
    call('HSET', K.meta, 'period:' .. level, period, 'mark:' .. level, now)
    if before then emit('clock.changed', nil, nil, {level = level, period = period, before = before}) end
  end
end
-- The change may be the cure.
call('DEL', K.breakers)
CONTINUE.backoffs({kind = 'backoffs', id = 'all'})
retry_waiters(OUTAGE)
retry_waiters('*')
emit('definitions.applied')
assign_tasks()
return true
