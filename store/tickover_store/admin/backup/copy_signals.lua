-- Reads a page of an agent's unread signals.
-- Takes:   key, after (the number of the last one that was read).
-- Changes: nothing.
-- Returns: the signals.
--include admin/backup/lib/copy
return signals_after(KEYS[1] .. args.key, args.after, 100)
