-- Stops a task and its descendants. Cancelling a failed tick gives up on its signals.
--include tasks/lib/endings
local t = known_task(a.task)
if not FINISHED[t.state] then
  cancel(t, a.message)
elseif t.kind == 'tick' and t.state == 'failed' then
  tick_dropped(t)
elseif cancel_descendants(t.id, a.message) == 0 and t.state ~= 'cancelled' then
  refuse('Refused', 'Task ' .. t.id .. ' has already ended as ' .. t.state .. ', so there is nothing to cancel.')
end
ring()
return everything(t.id)
