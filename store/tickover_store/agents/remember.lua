-- Keeps a text under a key, or with no text forgets the key. Returns whether the key was there.
--include agents/lib/policy
--include redis/lib/room
--include tasks/lib/task
if a.task then leased_task() else agent_policy(a.agent) end
local old = call('HGET', K.memory(a.agent), a.key)
local data = {key = a.key, text = a.text, by = a.task and 'agent' or 'person'}

if not a.text and old then
  call('HDEL', K.memory(a.agent), a.key)
  call('ZREM', K.memory_order(a.agent), a.key)
  emit('memory.forgotten', a.agent, a.task, data)
elseif a.text and a.text ~= old then
  if not old and call('HLEN', K.memory(a.agent)) >= a.most then
    refuse('LimitExceeded', 'The memory of ' .. a.agent .. ' is at the limit of ' .. a.most ..
      ' entries. Forget one, or merge several under one key. Longest unchanged: ' ..
      table.concat(call('ZRANGE', K.memory_order(a.agent), 0, 4), ', ') .. '.')
  end
  if not old then check_room() end
  call('HSET', K.memory(a.agent), a.key, a.text)
  call('ZADD', K.memory_order(a.agent), now, a.key)
  emit('memory.remembered', a.agent, a.task, data)
end
return old ~= false
