-- The instant of a backup: every key but those of the tasks in `a.copied` that have had no event since `a.since`.
--include consumers
--include copy
--include task_keys
local trimmed = call('HGET', K.meta, 'trimmed') or '0-0'
local blind = precedes(a.since, trimmed) -- some of what happened since is no longer here to see

local touched = {}
for _, entry in ipairs(call('XRANGE', K.log, '(' .. a.since, '+')) do
  local id = entry[2][10]
  while id and not touched[id] do -- a child also changes the counts of its ancestors
    touched[id] = true
    id = call('HGET', K.task(id), 'parent')
  end
end

local skipped, stale = {[K.intake_taken] = true}, {}
for _, id in ipairs(a.copied) do
  if blind or touched[id] then
    stale[#stale + 1] = id
  else
    for _, key in ipairs(keys_of(id)) do skipped[key] = true end
  end
end

local copies, leases = {}, K.projecting('')
for _, key in ipairs(call('KEYS', KEYS[1] .. '*')) do
  if not skipped[key] and key:sub(1, #leases) ~= leases then copy_into(copies, key) end
end
local last = call('XREVRANGE', K.log, '+', '-', 'COUNT', 1)[1]
return {time = now, keys = copies, stale = stale, trimmed = trimmed, last = last and last[1] or trimmed,
  groups = consumer_groups(), tasks = call('ZCARD', K.tasks), events = setting('events') or 0,
  segments = call('ZRANGE', K.segments, 0, -1)}
