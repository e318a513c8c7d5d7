-- Reads the instant of a backup: everything but the finished tasks that were copied earlier and have not changed.
-- Takes:   since (the last event before that earlier copy).
-- Changes: nothing.
-- Returns: {time, keys, tasks, blind, trimmed, last, groups, count, events, segments}.
--include log/lib/consumers
--include admin/backup/lib/copy
local trimmed = call('HGET', K.meta, 'trimmed') or '0-0'
local blind = precedes(args.since, trimmed) -- some of what happened since is no longer here to see
local tasks = {}

-- A child also changes the counts of its ancestors. A task that has expired is an empty copy.
local function take(id)
  while id and not tasks[id] do
    local t = find_task(id)
    tasks[id] = t and copy_task(t) or {}
    id = t and t.parent
  end
end

for _, entry in ipairs(call('XRANGE', K.log, '(' .. args.since, '+')) do
  local event = entry[2]
  for i = 1, #event, 2 do
    if event[i] == 'task' then take(event[i + 1]) end
  end
end
local unfinished = {K.by_state('scheduled'), K.by_state('queued'), K.by_state('running'), K.by_state('waiting')}
for _, index in ipairs(blind and {K.tasks} or unfinished) do
  for _, id in ipairs(call('ZRANGE', index, 0, -1)) do take(id) end
end

local function family(key)
  return key:match('^[^:]*', #KEYS[1] + 1)
end

local left_out, keys = {}, {}
for _, some in ipairs({keys_of(''), indexes_of({agent = '', state = ''}), {K.task_keys(''), K.projecting(''),
    K.staged(''), K.intake_taken}}) do
  for _, key in ipairs(some) do left_out[family(key)] = true end
end
for _, key in ipairs(call('KEYS', KEYS[1] .. '*')) do
  if not left_out[family(key)] then copy_key(keys, key) end
end

local last = call('XREVRANGE', K.log, '+', '-', 'COUNT', 1)[1]
return {time = now, keys = keys, tasks = tasks, blind = blind, trimmed = trimmed, last = last and last[1] or trimmed,
  groups = consumer_groups(), count = call('ZCARD', K.tasks), events = setting('events') or 0,
  segments = call('ZRANGE', K.segments, 0, -1)}
