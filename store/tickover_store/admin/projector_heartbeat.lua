-- A projector says that it lives.
-- Takes:   host, pid.
-- Changes: when a projector was last heard.
-- Returns: nothing.
--include admin/lib/heard
note_heard('projector')
