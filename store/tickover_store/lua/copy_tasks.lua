-- The keys of each task in `a.ids`.
--include copy
--include task_keys
local tasks = {}
for _, id in ipairs(a.ids) do
  tasks[id] = {}
  for _, key in ipairs(keys_of(id)) do copy_into(tasks[id], key) end
end
return tasks
