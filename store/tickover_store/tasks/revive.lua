-- A flow that was requeued resumes those of its steps that did not finish.
--include tasks/lib/create
local parent = leased_task()
for _, id in ipairs(a.ids) do
  local t = find_task(id)
  if t and t.parent == parent.id and FINISHED[t.state] and t.state ~= 'done' then revive(t, {by = 'flow'}) end
end
ring()
