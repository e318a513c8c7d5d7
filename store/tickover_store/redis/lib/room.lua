-- New work stops at nine tenths of `maxmemory`, which leaves the rest for finishing and archiving.
local function nearly_full(more_bytes)
  if args.full then return true end
  local ok, info = pcall(call, 'INFO', 'memory') -- some hosts do not allow INFO
  if not ok then return false end
  local most = tonumber(info:match('\nmaxmemory:(%d+)')) or 0
  return most > 0 and tonumber(info:match('\nused_memory:(%d+)')) + (more_bytes or 0) > most * 0.9
end

local function check_room()
  if nearly_full() then
    refuse('LimitExceeded', 'Redis is nearly at its `maxmemory`, so new work is refused. ' ..
      'Raise `maxmemory`, or lower `keep` under [store].')
  end
end
