-- A model has refused a task's prompt, which is about to be written again with less.
-- Takes:   task, token, code, and to split a tick's signals: keep (how many).
-- Changes: prompts stop quoting the tasks that have been refused so far. The tick's other signals become unread
--          again, and their tick follows this one at once. Logs prompt.refused.
-- Returns: nothing.
--include agents/lib/levels
local t = leased_task()
call('HSET', K.meta, 'withhold', now)
local returned = args.keep and call('LLEN', K.bound(t.id)) - args.keep or 0
if returned > 0 then
  local last = cjson.decode(call('LINDEX', K.bound(t.id), -1)).seq
  level_set(t.agent, 'minute', 'urgent', math.max(last, level_number(t.agent, 'minute', 'urgent')))
  for _ = 1, returned do call('LMOVE', K.bound(t.id), K.signals(t.agent), 'RIGHT', 'LEFT') end
  mark_due(t.agent, 'minute')
  start_urgent_tick(t.agent) -- if this tick has freed its level to wait for a flow
  assign_tasks()
end
emit('prompt.refused', t.agent, t.id, {code = args.code, signals = returned})
