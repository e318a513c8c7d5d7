-- What the end of a tick means for its level.
--include agents/lib/signals
local MOST_FAILURES = 3
local SUMMARIES = 200

local function is_current(t)
  return level_get(t.agent, t.level, 'task') == t.id
end

-- The tick keeps its signals and its window, and the level may start another.
local function free_level(t)
  if not is_current(t) then return end
  level_set(t.agent, t.level, 'task', nil)
  level_set(t.agent, t.level, 'cursor', math.max(get(t, 'through'), level_number(t.agent, t.level, 'cursor')))
  set(t, {passed = 1})
  if t.level == 'minute' then start_urgent_tick(t.agent) end
end

local function forget_failures(agent, level)
  call('HDEL', K.agent(agent), level .. ':failures', level .. ':until')
  return call('HDEL', K.failing, agent .. ' ' .. level) == 1
end

local function tick_done(t, text)
  if forget_failures(t.agent, t.level) then emit('level.recovered', t.agent, t.id, {level = t.level}) end
  if text and t.level == 'second' then
    if not signals_at_limit(t.agent) then add_signal(t.agent, text, 'second', true) end -- it is still a result
  elseif text and t.level ~= 'minute' then
    local seq, key = next_seq(), K.summaries(t.agent, t.level)
    local after, through = tonumber(get(t, 'after')), tonumber(get(t, 'through'))
    call('LPUSH', key, cjson.encode({task = t.id, level = t.level, slot = tonumber(t.slot), time = now, seq = seq,
      text = text, after = after, through = through, count = call('ZCOUNT', K.results(t.agent), after + 1, through)}))
    call('LTRIM', key, 0, SUMMARIES - 1)
    if t.level == 'hour' then add_work(t.agent, 'day', seq) end
  end
  free_level(t)
end

-- The level will not resume this failed tick. It is kept if it holds what no later tick will see: signals, or
-- results that the level's cursor has passed.
local function abandon_tick(t)
  if is_current(t) then level_set(t.agent, t.level, 'task', nil) end
  local signals = call('LLEN', K.bound(t.id))
  if signals > 0 or ((t.level == 'hour' or t.level == 'day') and get(t, 'passed')) then
    call('ZREM', K.finished, t.id)
    call('ZADD', K.set_aside, now, t.id)
    emit('tick.set_aside', t.agent, t.id, {level = t.level, signals = signals})
  else
    call('ZADD', K.finished, now, t.id)
  end
end

local function back_off(t, error)
  local first = true
  for _, level in ipairs(LEVELS) do first = first and not level_get(t.agent, level, 'failures') end
  local failures = call('HINCRBY', K.agent(t.agent), t.level .. ':failures', 1)
  local resumes = now + setting('period:minute') * 2 ^ math.min(failures - 1, 4)
  level_set(t.agent, t.level, 'until', resumes)
  call('HSET', K.failing, t.agent .. ' ' .. t.level,
    object({task = t.id, failures = failures, resumes = resumes}, {error = error}))
  emit('level.failing', t.agent, t.id, {level = t.level, failures = failures, first = first}, {error = error})
  mark_due(t.agent, t.level)
end

local function tick_failed(t, ending)
  if ending.refused and call('EXISTS', K.bound(t.id)) == 1 then -- trying again would only hold up the other signals
    if is_current(t) then forget_failures(t.agent, t.level) end
    abandon_tick(t)
    return start_urgent_tick(t.agent)
  end
  local struck_out = (tonumber(get(t, 'strikes')) or 0) >= MOST_FAILURES
  if struck_out or not has_ticks(t.agent, t.level) then return abandon_tick(t) end
  -- One that freed its level to wait takes it back, unless another tick has it.
  if not current_tick(t.agent, t.level) then level_set(t.agent, t.level, 'task', t.id) end
  back_off(t, ending.error)
  if (ending.provider or count(t, 'strikes') < MOST_FAILURES) and is_current(t) then
    call('ZREM', K.finished, t.id)
  else
    abandon_tick(t)
  end
end

-- A person gave up on the tick, or removed its agent.
local function tick_dropped(t)
  call('ZREM', K.set_aside, t.id)
  if call('ZADD', K.finished, 'NX', now, t.id) == 1 then -- it had failed, and was being kept
    emit('tick.dropped', t.agent, t.id, {level = t.level, signals = call('LLEN', K.bound(t.id))})
  end
  if is_current(t) or not current_tick(t.agent, t.level) then forget_failures(t.agent, t.level) end
  free_level(t)
end
