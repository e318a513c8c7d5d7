-- Leases a projection for one batch. Returns its cursor, or nothing if another projector has it.
local key = K.projecting(a.name)
local holder = call('GET', key)
if holder and holder ~= a.token then return end
call('SET', key, a.token, 'PX', setting('lease'))
return call('HGET', K.cursors, a.name) or ''
