-- Removes an agent or a flow, keeping its history.
-- Takes:   name, skip_ranges, version.
-- Changes: the agent's hash, and its unfinished tasks to `cancelled`; of many, only the first. Logs agent.removed.
-- Returns: whether a bulk operation has the rest.
--include agents/lib/applying
--include agents/lib/removal
check_version()
local key = K.agent(args.name)
if find_policy(args.name) then
  local cancelled = policy(args.name).kind == 'agent' and backlog(args.name) or 0
  for _, level in ipairs(LEVELS) do
    local tick, range = current_tick(args.name, level), args.skip_ranges[level]
    if tick and tick.state == 'failed' then call('ZADD', K.set_aside, now, tick.id) end -- and dropped below
    local unchanged = range and range.start == level_number(args.name, level, 'from')
    close_skip_range(args.name, level, unchanged and range.skipped or {}, now, 'idle')
    forget_failures(args.name, level)
    call('HDEL', key, level .. ':calendar', level .. ':task')
    for _, driver in ipairs(LEVELS) do call('ZREM', K.due(driver), args.name .. ' ' .. level) end
  end
  call('HDEL', key, 'policy', 'digest', 'spec', 'paused', 'template', 'variables')
  policies[args.name] = nil
  call('HSET', key, 'cancelled', cancelled)
  emit('agent.removed', args.name, nil, {cancelled = cancelled})
end
CONTINUE.removal({kind = 'removal', id = args.name, state = 1})
assign_tasks()
return left_over
