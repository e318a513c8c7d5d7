-- Removes one archived segment's events from the stream, unless someone still needs them.
--include log/lib/consumers
if (call('HGET', K.meta, 'trimmed') or '0-0') ~= a.after or #holders(a.last) > 0 then return false end
local time, count = id_parts(a.last)
call('XTRIM', K.log, 'MINID', plain(time) .. '-' .. plain(count + 1))
call('HSET', K.meta, 'trimmed', a.last)
return true
