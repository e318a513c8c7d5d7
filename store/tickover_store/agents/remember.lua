-- Keeps a text under a key, or with no text forgets the key.
-- Takes:   agent, key, text, most. When the agent asks: task, token.
-- Changes: the agent's memory. Logs memory.remembered or memory.forgotten.
-- Returns: whether the key was there.
--include agents/lib/policy
--include redis/lib/room
--include tasks/lib/task
if args.task then leased_task() else require_agent(args.agent) end
local old = call('HGET', K.memory(args.agent), args.key)
local data = {key = args.key, text = args.text, by = args.task and 'agent' or 'person'}

if not args.text and old then
  call('HDEL', K.memory(args.agent), args.key)
  call('ZREM', K.memory_order(args.agent), args.key)
  emit('memory.forgotten', args.agent, args.task, data)
elseif args.text and args.text ~= old then
  if not old and call('HLEN', K.memory(args.agent)) >= args.most then
    refuse('LimitExceeded', 'The memory of ' .. args.agent .. ' is at the limit of ' .. args.most ..
      ' entries. Forget one, or merge several under one key. Longest unchanged: ' ..
      table.concat(call('ZRANGE', K.memory_order(args.agent), 0, 4), ', ') .. '.')
  end
  if not old then check_room() end
  call('HSET', K.memory(args.agent), args.key, args.text)
  call('ZADD', K.memory_order(args.agent), now, args.key)
  emit('memory.remembered', args.agent, args.task, data)
end
return old ~= false
