-- Moves the oldest unread signals onto a tick, once.
-- Takes:   task, token, count.
-- Changes: the agent's `signals` and the tick's `bound` and `has_bound`.
-- Returns: the signals that the tick holds.
--include tasks/lib/task
local t = leased_task()
if call('HSETNX', K.task(t.id), 'has_bound', 1) == 1 then
  for _ = 1, math.min(args.count, call('LLEN', K.signals(t.agent))) do
    call('LMOVE', K.signals(t.agent), K.bound(t.id), 'LEFT', 'RIGHT')
  end
end
return call('LRANGE', K.bound(t.id), 0, -1)
