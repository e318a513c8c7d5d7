-- Removes one archived segment's events from the stream, unless someone still needs them.
-- Takes:   after, last, projections.
-- Changes: the log, and `trimmed` in `meta`.
-- Returns: whether it trimmed.
--include log/lib/consumers
if (call('HGET', K.meta, 'trimmed') or '0-0') ~= args.after or #lagging_consumers(args.last) > 0 then return false end
local time, count = id_parts(args.last)
call('XTRIM', K.log, 'MINID', integer_text(time) .. '-' .. integer_text(count + 1))
call('HSET', K.meta, 'trimmed', args.last)
return true
