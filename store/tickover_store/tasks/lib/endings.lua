-- How a task ends, and whom that wakes.
--include agents/lib/tick_endings

local function notify_parent(t)
  local parent = t.parent and find_task(t.parent)
  if not parent then return end
  local pending, setback = count(parent, 'pending', -1), t.state ~= 'done'
  if parent.waiting_for == 'children' then
    if pending <= 0 or setback or get(parent, 'until') == 'any' then queue_task(parent) end
  elseif parent.state == 'running' and get(parent, 'news') ~= 'setback' then
    set(parent, {news = setback and 'setback' or 'done'})
  end
end

local function add_result(t)
  if t.kind == 'flow' or t.level == 'hour' or t.level == 'day' or get(t, 'summing') then return end
  local seq = next_seq()
  call('ZADD', K.results(t.agent), seq, t.id)
  add_work(t.agent, 'hour', seq)
  add_work(t.agent, 'day', seq)
end

-- `ending` has `output` or `error` as JSON; for a tick also `text` (unless it was quiet) or `provider`.
local function end_as(t, state, ending)
  withdraw(t)
  unset(t, 'error')
  set(t, {finished = now, output = ending.output, error = ending.error})
  call('ZADD', K.finished, now, t.id)
  local quiet = t.kind == 'tick' and state == 'done' and not ending.text
  move(t, state, 'task.' .. state, {kind = t.kind, level = t.level, parent = t.parent, step = t.step,
    attempts = tonumber(t.attempts), quiet = quiet}, {output = ending.output, error = ending.error})
  add_result(t)
  notify_parent(t)
  if state ~= 'done' and get(t, 'wanted') then -- it may have been woken for room that it will not use
    wake_budget_waiters(t.agent)
    wake_budget_waiters('*')
  end
  if t.kind ~= 'tick' then return end
  if state == 'done' then
    tick_done(t, ending.text)
  elseif state == 'failed' then
    tick_failed(t, ending.error, ending.provider)
  else
    tick_dropped(t)
  end
end

local function failure(code, message)
  return cjson.encode({code = code, message = message})
end

local function cancel_descendants(id, message)
  local cancelled = 0
  for _, child in ipairs(call('ZRANGE', K.children(id), 0, -1)) do
    local t = find_task(child)
    if t and not FINISHED[t.state] then
      end_as(t, 'cancelled', {error = failure('cancelled', message)})
      cancelled = cancelled + 1
    end
    cancelled = cancelled + cancel_descendants(child, message)
  end
  return cancelled
end

local function cancel(t, message)
  end_as(t, 'cancelled', {error = failure('cancelled', message)})
  cancel_descendants(t.id, 'Cancelled with task ' .. t.id .. '.')
end

local function fail(t, ending)
  end_as(t, 'failed', ending)
  if t.kind == 'flow' then cancel_descendants(t.id, 'Its flow ' .. t.id .. ' failed.') end
end
