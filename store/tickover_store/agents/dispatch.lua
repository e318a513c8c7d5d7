-- Runs or absorbs one slot for each level in the batch. Calendars are worked out by the caller.
-- Takes:   driver (the level that ticked), version, batch, each {agent, level, slot, next, active, start, skipped}.
-- Changes: each slot's idempotency key, a new tick where there is work, skip ranges and the due index. Logs
--          tick.ran and tick.absorbed.
-- Returns: nothing.
--include agents/lib/levels

-- Returns the task that the slot ran, or nothing and the reason to absorb it.
local function run(agent, level, d)
  if is_paused(agent) then return nil, 'paused' end
  if not d.active then return nil, 'idle' end -- inactive hours are laid over idle skip ranges when they are read
  local released = has_held(agent, level) and release_held(agent)
  local reason = busy_reason(agent, level) or (not has_work(agent, level) and 'idle') or blocked_reason(agent, level)
  if not reason then return start_tick(agent, level, d.slot).id end
  return released or nil, reason
end

local function dispatch(agent, level, d)
  local task, reason = run(agent, level, d)
  if task then
    close_skip_range(agent, level, d.skipped, d.slot + 1, 'idle')
    emit('tick.ran', agent, task, {level = level, slot = d.slot})
  elseif reason ~= level_get(agent, level, 'reason') then
    close_skip_range(agent, level, d.skipped, d.slot, reason)
  end
  level_set(agent, level, 'slot', d.slot)
  -- A skip range that is not idle needs another look to end it; a pause is ended by `resume`.
  if reason == 'paused' then return false end
  return (not task and reason ~= 'idle') or has_work(agent, level) or has_held(agent, level)
end

if call('HGET', K.meta, 'version') ~= args.version then return end
for _, d in ipairs(args.batch) do
  local agent, level = d.agent, d.level
  local l, from = policy(agent).levels[level], level_number(agent, level, 'from')
  local again = l and l.driver == args.driver and d.next
  if again and d.slot and d.slot >= from and d.slot > level_number(agent, level, 'slot') then
    if from ~= d.start then
      again = d.slot -- another dispatcher closed the skip range: count its slots again
    elseif call('SET', K.slot(agent, level, d.slot), 1, 'NX', 'PX', 10000) then
      again = dispatch(agent, level, d) and d.next
    end
  end
  if again then
    call('ZADD', K.due(args.driver), again, agent .. ' ' .. level)
  else
    call('ZREM', K.due(args.driver), agent .. ' ' .. level)
  end
end
assign_tasks()
