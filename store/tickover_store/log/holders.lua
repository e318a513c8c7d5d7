-- Finds who keeps some events from being trimmed.
-- Takes:   last (the newest of those events), projections.
-- Changes: nothing.
-- Returns: a list of {projection} or {group}.
--include log/lib/consumers
return lagging_consumers(args.last)
