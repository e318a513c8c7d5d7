-- Reads those of some tasks that have finished.
-- Takes:   ids.
-- Changes: nothing.
-- Returns: the keys of each, by task id.
--include admin/backup/lib/copy
local tasks = {}
for _, id in ipairs(args.ids) do
  local t = find_task(id)
  if t and FINISHED[t.state] then tasks[id] = copy_task(t) end
end
return tasks
