-- Removes an agent or a flow, keeping its history. Call it until it returns false.
-- Takes:   name, skip_ranges.
-- Changes: the agent's hash, and a batch of its unfinished tasks to `cancelled`. Logs agent.removed.
-- Returns: whether more tasks may be left to cancel.
--include tasks/lib/endings
local BATCH = 500
local key = K.agent(args.name)
if find_policy(args.name) then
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
  for _, id in ipairs(call('ZINTER', 2, K.set_aside, K.by_agent(args.name, 'failed'))) do tick_dropped(find_task(id)) end
  emit('agent.removed', args.name)
end

local cancelled = 0
for _, state in ipairs({'running', 'queued', 'waiting', 'scheduled'}) do
  for _, id in ipairs(call('ZRANGE', K.by_agent(args.name, state), 0, BATCH - 1)) do
    local t = find_task(id)
    if t.kind ~= 'flow' and not FINISHED[t.state] then -- a flow keeps the definition that it started with
      cancel(t, 'Its agent was removed.')
      cancelled = cancelled + 1
    end
  end
end
if cancelled == 0 then
  call('ZREM', K.agents, args.name)
  update_lane(args.name)
end
assign_tasks()
return cancelled > 0
