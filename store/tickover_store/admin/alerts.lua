-- Compares the problems that `status` names now with those that it named before. Any number of projectors may call it.
-- Takes:   problems (by "kind subject", each {kind, subject, text, agents, patience, announced}), calm (the ms for which
--          one must be gone).
-- Changes: `alerts`. Logs problem.opened once one has outlasted its patience, and problem.closed once it is over.
--          Those of one kind that change together share an event.
-- Returns: nothing.
local changes = {}

local function note(event, problem)
  local key = event .. ' ' .. problem.kind
  changes[key] = changes[key] or {event = event, kind = problem.kind, announced = problem.announced, problems = {}}
  table.insert(changes[key].problems, {subject = problem.subject, text = problem.text, agents = problem.agents})
end

-- `status` drops an outage that nothing has met for a while, but only an answer shows that it is over.
local function may_last(problem)
  return problem.kind == 'model_down' and call('HEXISTS', K.breakers, problem.subject) == 1
end

local stored = call('HGETALL', K.alerts)
for i = 1, #stored, 2 do
  local key, known = stored[i], cjson.decode(stored[i + 1])
  if not args.problems[key] and (not known.opened or (now - known.seen >= args.calm and not may_last(known.opened))) then
    call('HDEL', K.alerts, key)
    if known.opened then note('problem.closed', known.opened) end
  end
end

for key, problem in pairs(args.problems) do
  local json = call('HGET', K.alerts, key)
  local known = json and cjson.decode(json) or {since = now}
  known.seen = now
  if not known.opened and now - known.since >= problem.patience then
    known.opened = problem
    note('problem.opened', problem)
  end
  call('HSET', K.alerts, key, cjson.encode(known))
end

for _, change in pairs(changes) do
  emit(change.event, nil, nil, {kind = change.kind, problems = change.problems, announced = change.announced})
end
