-- Leases a projection for one batch.
-- Takes:   name, token.
-- Changes: the projection's lease.
-- Returns: its cursor, or nothing if another projector has it.
local key = K.projecting(args.name)
local holder = call('GET', key)
if holder and holder ~= args.token then return end
call('SET', key, args.token, 'PX', setting('lease'))
return call('HGET', K.cursors, args.name) or ''
