-- Those tasks in `a.ids` that have finished.
--include admin/backup/lib/copy
local tasks = {}
for _, id in ipairs(a.ids) do
  local t = find_task(id)
  if t and FINISHED[t.state] then tasks[id] = copy_task(t) end
end
return tasks
