-- Keeps the Celery message ids that await a task's result. `a.add` joins them only while it is unfinished.
--include tasks/lib/task
local ids = cjson.decode(call('HGET', K.awaited, a.task) or '{}')
if a.add then
  local t = known_task(a.task)
  if FINISHED[t.state] then return everything(t.id) end
  ids[a.add] = true
end
for _, id in ipairs(a.remove or {}) do ids[id] = nil end
if next(ids) then call('HSET', K.awaited, a.task, cjson.encode(ids)) else call('HDEL', K.awaited, a.task) end
