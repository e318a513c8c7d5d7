-- Stops a task and its descendants. Cancelling a failed tick gives up on its signals.
-- Takes:   id, message, request (new for each call).
-- Changes: unfinished tasks to `cancelled`, freeing their slots; of many, only the first. If the task itself had ended,
--          `reached` is set to the request once a descendant is. Logs task.cancelled, or tick.dropped.
-- Returns: {task (its hash), more (whether a bulk operation has the rest)}.
--include tasks/lib/endings
local t = require_task(args.id)
if not FINISHED[t.state] then
  cancel(t, args.message)
elseif t.kind == 'tick' and t.state == 'failed' then
  tick_dropped(t)
else
  cancel_descendants(t.id, args.message, {root = t.id, request = args.request})
end
assign_tasks()
return {task = task_hash(t.id), more = left_over}
