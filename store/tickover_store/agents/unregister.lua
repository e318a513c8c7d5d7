-- Removes an agent or a flow, keeping its history. Returns true while an agent has more tasks to cancel.
--include tasks/lib/endings
local BATCH = 500
local key = K.agent(a.name)
if find_policy(a.name) then
  for _, level in ipairs(LEVELS) do
    local tick, stretch = current_tick(a.name, level), a.stretches[level]
    if tick and tick.state == 'failed' then call('ZADD', K.set_aside, now, tick.id) end -- and dropped below
    local unchanged = stretch and stretch.start == level_number(a.name, level, 'from')
    close_stretch(a.name, level, unchanged and stretch.stubs or {}, now, 'idle')
    forget_failures(a.name, level)
    call('HDEL', key, level .. ':calendar', level .. ':task')
    for _, driver in ipairs(LEVELS) do call('ZREM', K.due(driver), a.name .. ' ' .. level) end
  end
  call('HDEL', key, 'policy', 'digest', 'spec', 'paused', 'template', 'variables')
  policies[a.name] = nil
  for _, id in ipairs(call('ZINTER', 2, K.set_aside, K.by_agent(a.name, 'failed'))) do tick_dropped(find_task(id)) end
  emit('agent.removed', a.name)
end

local cancelled = 0
for _, state in ipairs({'running', 'queued', 'waiting', 'scheduled'}) do
  for _, id in ipairs(call('ZRANGE', K.by_agent(a.name, state), 0, BATCH - 1)) do
    local t = find_task(id)
    if t.kind ~= 'flow' and not FINISHED[t.state] then -- a flow keeps the definition that it started with
      cancel(t, 'Its agent was removed.')
      cancelled = cancelled + 1
    end
  end
end
if cancelled == 0 then
  call('ZREM', K.agents, a.name)
  offer(a.name)
end
ring()
return cancelled > 0
