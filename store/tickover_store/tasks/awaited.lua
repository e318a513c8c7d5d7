-- Keeps the ids of the Celery messages that await a task's result.
-- Takes:   task, and add (an id) or remove (a list of ids).
-- Changes: the hash `awaited`. An id is added only while the task is unfinished.
-- Returns: the task's hash if it has finished and `add` was given, otherwise nothing.
--include tasks/lib/task
local ids = cjson.decode(call('HGET', K.awaited, args.task) or '{}')
if args.add then
  local t = require_task(args.task)
  if FINISHED[t.state] then return task_hash(t.id) end
  ids[args.add] = true
end
for _, id in ipairs(args.remove or {}) do ids[id] = nil end
if next(ids) then call('HSET', K.awaited, args.task, cjson.encode(ids)) else call('HDEL', K.awaited, args.task) end
