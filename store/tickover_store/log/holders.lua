-- Who keeps the events up to `a.last` from being trimmed.
--include log/lib/consumers
return holders(a.last)
