-- Reads which store this is, and where its log ends.
-- Takes:   nothing.
-- Changes: nothing.
-- Returns: {store, id, seq, now}.
local last = call('XREVRANGE', K.log, '+', '-', 'COUNT', 1)[1]
local meta = fields(K.meta, {'id', 'trimmed'})
return {store = meta.id, id = last and last[1] or meta.trimmed or '0-0', seq = setting('events') or 0, now = now}
