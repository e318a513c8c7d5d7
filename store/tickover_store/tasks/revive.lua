-- A flow that was requeued resumes those of its steps that did not finish.
-- Takes:   task, token, ids.
-- Changes: those children that failed or were cancelled, to `queued`. Logs task.requeued.
-- Returns: nothing.
--include tasks/lib/create
local parent = leased_task()
for _, id in ipairs(args.ids) do
  local t = find_task(id)
  if t and t.parent == parent.id and FINISHED[t.state] and t.state ~= 'done' then revive(t, {by = 'flow'}) end
end
assign_tasks()
