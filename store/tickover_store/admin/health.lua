-- Reads everything that `status` judges the engine by, at one instant.
-- Takes:   nothing.
-- Changes: nothing.
-- Returns: {now, full, meta, tasks, waiting_queues, down, failing, set_aside, set_aside_count, over_budget,
--          exhausted}.
--include redis/lib/room
--include tasks/lib/breaker
--include tasks/lib/spending
local v = {now = now, full = nearly_full(), tasks = {}, waiting_queues = {}, down = {}}
v.meta = fields(K.meta, {'beat', 'projector', 'events', 'lease', 'mark:second', 'period:second'})
for _, state in ipairs({'scheduled', 'queued', 'running', 'waiting', 'done', 'failed', 'cancelled'}) do
  v.tasks[state] = call('ZCARD', K.by_state(state))
end
for _, queue in ipairs(call('SMEMBERS', K.queues)) do
  if call('EXISTS', K.turns(queue)) == 1 then table.insert(v.waiting_queues, queue) end
end
for _, model in ipairs(call('HKEYS', K.breakers)) do
  local b = breaker(model)
  if b.resumes then v.down[model] = b.message end
end
v.failing = call('HSCAN', K.failing, 0, 'COUNT', 20)[2]
v.set_aside = call('ZRANGE', K.set_aside, 0, 4)
v.set_aside_count = call('ZCARD', K.set_aside)
for _, id in ipairs(call('ZRANGE', K.by_state('waiting'), 0, 499)) do
  local t = fields(K.task(id), {'waiting_for', 'reason'})
  if t.waiting_for == 'budget' then
    v.over_budget = t.reason
    break
  end
end
v.exhausted = {}
for _, scope in ipairs(call('ZRANGE', K.exhausted, now + 1, '+inf', 'BYSCORE', 'LIMIT', 0, 100)) do
  if exceeded_unit(scope, LEAST_CALL) then table.insert(v.exhausted, scope) end
end
return v
