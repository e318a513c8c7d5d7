-- Tells a beat the time, and for each level its current slot and whether that still needs dispatching.
call('HSET', K.meta, 'beat', now)
local levels = {}
for _, level in ipairs({'second', 'minute', 'hour', 'day'}) do
  local period, mark = setting('period:' .. level), setting('mark:' .. level)
  local slot = now - now % period
  levels[level] = {period = period, slot = slot,
    pending = slot > mark or (slot == mark and call('ZCOUNT', K.due(level), '-inf', slot) > 0)}
end
return {now = now, levels = levels, heard = call('ZCOUNT', K.workers, now - setting('lease'), '+inf') > 0}
