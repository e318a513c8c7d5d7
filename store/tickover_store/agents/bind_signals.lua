-- Moves the oldest unread signals onto a tick, once.
-- Takes:   task, token, count.
-- Changes: the agent's `signals` and the tick's `bound`, `has_bound` and, if they are long, `signal_starts`.
-- Returns: the signals that the tick holds.
--include agents/lib/excerpts
--include tasks/lib/task
local LONG_BYTES, START_BYTES = 64 * 1024, 16 * 1024
local t = leased_task()
if call('HSETNX', K.task(t.id), 'has_bound', 1) == 1 then
  local long = false
  for _ = 1, math.min(args.count, call('LLEN', K.signals(t.agent))) do
    long = #call('LMOVE', K.signals(t.agent), K.bound(t.id), 'LEFT', 'RIGHT') > LONG_BYTES or long
  end
  if long then -- every later prompt that mentions this tick would otherwise read them whole
    local starts = call('LRANGE', K.bound(t.id), 0, MOST_SIGNALS - 1)
    for i, json in ipairs(starts) do
      local signal = cjson.decode(json)
      starts[i] = cjson.encode({text = clip(signal.text, math.floor(START_BYTES / #starts)), source = signal.source})
    end
    call('HSET', K.task(t.id), 'signal_starts', cjson.encode(starts))
  end
end
return call('LRANGE', K.bound(t.id), 0, -1)
