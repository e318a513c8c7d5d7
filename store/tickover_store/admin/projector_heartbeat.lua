-- A projector says that it lives.
-- Takes:   nothing.
-- Changes: when a projector was last heard.
-- Returns: nothing.
call('HSET', K.meta, 'projector', now)
