-- Who still needs the log: the projections in `args.projections`, and other services' consumer groups.
local function id_parts(id)
  local time, count = id:match('^(%d+)-(%d+)')
  return tonumber(time), tonumber(count)
end

local function precedes(id, other)
  local time, count = id_parts(id)
  local other_time, other_count = id_parts(other)
  return time < other_time or (time == other_time and count < other_count)
end

local function projection_cursor(name)
  return (call('HGET', K.cursors, name) or '0-0'):match('^%S+')
end

-- Each group's name, the last id that it was given, and the oldest that it has not acknowledged.
local function consumer_groups()
  local groups = {}
  for i, flat in ipairs(call('EXISTS', K.log) == 1 and call('XINFO', 'GROUPS', K.log) or {}) do
    local info = {}
    for j = 1, #flat, 2 do info[flat[j]] = flat[j + 1] end
    groups[i] = {name = info.name, delivered = info['last-delivered-id'],
      pending = call('XPENDING', K.log, info.name)[2] or nil}
  end
  return groups
end

-- Those that have not finished with every event up to `last`.
local function lagging_consumers(last)
  local found = {}
  for _, name in ipairs(args.projections) do
    if precedes(projection_cursor(name), last) then found[#found + 1] = {projection = name} end
  end
  for _, group in ipairs(consumer_groups()) do
    if precedes(group.delivered, last) or (group.pending and not precedes(last, group.pending)) then
      found[#found + 1] = {group = group.name}
    end
  end
  return found
end
