-- Stops a task and its descendants. Cancelling a failed tick gives up on its signals.
-- Takes:   id, message.
-- Changes: unfinished tasks to `cancelled`, freeing their slots. Logs task.cancelled, or tick.dropped.
-- Returns: the task's hash.
--include tasks/lib/endings
local t = require_task(args.id)
if not FINISHED[t.state] then
  cancel(t, args.message)
elseif t.kind == 'tick' and t.state == 'failed' then
  tick_dropped(t)
elseif cancel_descendants(t.id, args.message) == 0 and t.state ~= 'cancelled' then
  refuse('Refused', 'Task ' .. t.id .. ' has already ended as ' .. t.state .. ', so there is nothing to cancel.')
end
assign_tasks()
return task_hash(t.id)
