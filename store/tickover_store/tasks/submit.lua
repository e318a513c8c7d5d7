-- A task from outside. The same id or key returns the first task.
--include tasks/lib/endings
local p = known_policy(a.agent)
local first = find_task(a.key and call('HGET', K.task_keys(a.agent), a.key) or a.id)
if first then
  if get(first, 'digest') ~= a.digest then
    refuse('Conflict', 'Conflict: the key ' .. cjson.encode(a.key or a.id) .. ' belongs to task ' .. first.id ..
      ', which has different input. Send the same input, or use a new key.')
  end
  return {created = false, task = everything(first.id)}
end
if p.kind == 'agent' and a.input:sub(1, 1) ~= '"' then
  refuse('Invalid', a.agent .. ' is an agent, which takes text. Only a flow takes JSON input.')
end
if a.spec and p.kind ~= 'flow' then refuse('Invalid', a.agent .. ' is an agent, not a flow.') end
if a.next_tick then check_next_tick(a.agent) end
check_backlog(a.agent, 1)
check_room()

local spec = call('HGET', K.agent(a.agent), 'spec') or nil
if a.spec then spec = spec:sub(1, -2) .. ',' .. a.spec:sub(2) end
local t = create(a.id, {agent = a.agent, kind = p.kind == 'flow' and 'flow' or 'task', input = a.input, key = a.key,
  digest = a.digest, priority = a.priority, spec = spec}, a.at, a.next_tick)
if a.output then conclude(t, 'done', {output = a.output}) end
if a.key then call('HSET', K.task_keys(a.agent), a.key, a.id) end
if a.next_tick then wake(a.agent, 'minute') end
ring()
return {created = true, task = everything(a.id)}
