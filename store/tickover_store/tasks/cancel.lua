-- Stops a task and its descendants. Cancelling a failed tick gives up on its signals.
-- Takes:   id, message.
-- Changes: unfinished tasks to `cancelled`, freeing their slots; of many, only the first. A task that had ended gets
--          `fruitless`, until a descendant is cancelled. Logs task.cancelled, or tick.dropped.
-- Returns: {task (its hash), more (whether a bulk operation has the rest)}.
--include tasks/lib/endings
local t = require_task(args.id)
unset(t, 'fruitless')
if not FINISHED[t.state] then
  cancel(t, args.message)
elseif t.kind == 'tick' and t.state == 'failed' then
  tick_dropped(t)
else
  if t.state ~= 'cancelled' then set(t, {fruitless = 1}) end
  cancel_descendants(t.id, args.message, {root = t.id})
end
assign_tasks()
return {task = task_hash(t.id), more = left_over}
