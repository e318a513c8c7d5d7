-- Lists a file as the archive's next. Returns false if another has taken its place, or its events are gone.
if call('ZSCORE', K.segments, a.entry) then return true end
if (call('HGET', K.archive, 'last') or '0-0') ~= a.after or not call('XRANGE', K.log, a.last, a.last)[1] then
  return false
end
call('ZADD', K.segments, plain(a.time), a.entry)
call('HSET', K.archive, 'newest', a.entry, 'last', a.last, 'seq', plain(a.seq))
local root = call('HGET', K.meta, 'archive')
if root then call('HSET', K.archive, 'root', root) end
return true
