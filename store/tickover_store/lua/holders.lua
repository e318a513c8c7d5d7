-- Who keeps the events up to `a.last` from being trimmed.
--include consumers
return holders(a.last)
