-- What the end of a tick means for its level.
--include signals
local STRIKES = 3
local SUMMARIES = 200

local function is_current(t)
  return level_get(t.agent, t.level, 'task') == t.id
end

-- The tick keeps its signals and its window, and the level may start another.
local function free_level(t)
  if not is_current(t) then return end
  level_set(t.agent, t.level, 'task', nil)
  level_set(t.agent, t.level, 'cursor', get(t, 'through'))
  if t.level == 'minute' then heed_urgent(t.agent) end
end

local function forget_failures(agent, level)
  call('HDEL', K.agent(agent), level .. ':failures', level .. ':until')
  return call('HDEL', K.failing, agent .. ' ' .. level) == 1
end

local function tick_done(t, text)
  if forget_failures(t.agent, t.level) then emit('level.recovered', t.agent, t.id, {level = t.level}) end
  if text and t.level == 'second' then
    add_signal(t.agent, text, 'second', true)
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

local function set_aside(t)
  call('ZREM', K.finished, t.id)
  call('ZADD', K.set_aside, now, t.id)
  emit('tick.set_aside', t.agent, t.id, {level = t.level, signals = call('LLEN', K.bound(t.id))})
end

local function tick_failed(t, error, provider)
  if not is_current(t) then return set_aside(t) end
  local first = true
  for _, level in ipairs(LEVELS) do first = first and not level_get(t.agent, level, 'failures') end
  local failures = call('HINCRBY', K.agent(t.agent), t.level .. ':failures', 1)
  local resumes = now + setting('period:minute') * 2 ^ math.min(failures - 1, 4)
  level_set(t.agent, t.level, 'until', resumes)
  call('HSET', K.failing, t.agent .. ' ' .. t.level,
    object({task = t.id, failures = failures, resumes = resumes}, {error = error}))
  emit('level.failing', t.agent, t.id, {level = t.level, failures = failures, first = first}, {error = error})
  if provider or count(t, 'strikes') < STRIKES then
    call('ZREM', K.finished, t.id)
  else
    -- A digest that is given up leaves its results to the next one. Signals stay with the tick that took them.
    level_set(t.agent, t.level, 'task', nil)
    if call('EXISTS', K.bound(t.id)) == 1 then set_aside(t) end
  end
  wake(t.agent, t.level)
end

-- A person gave up on the tick.
local function tick_dropped(t)
  call('ZREM', K.set_aside, t.id)
  call('ZADD', K.finished, now, t.id)
  if is_current(t) or not current_tick(t.agent, t.level) then forget_failures(t.agent, t.level) end
  free_level(t)
end
