-- Commits a projection's writes together with its cursor, unless someone else has moved that.
if call('GET', K.projecting(a.name)) == a.token then call('DEL', K.projecting(a.name)) end
if (call('HGET', K.cursors, a.name) or '') ~= a.before then return false end
for _, command in ipairs(a.commands) do call(unpack(command)) end
call('HSET', K.cursors, a.name, a.after)
return true
