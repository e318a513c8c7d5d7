-- Names the keys that are copied task by task.
-- Takes:   nothing.
-- Changes: nothing.
-- Returns: one key of each such family.
--include tasks/lib/task_keys
local keys = {K.task_keys(''), K.ready(''), K.timers, K.held(''), K.starved(''), K.deferred(''), K.set_aside, K.awaited}
for _, some in ipairs({keys_of(''), indexes_of({agent = '', state = ''})}) do
  for _, key in ipairs(some) do keys[#keys + 1] = key end
end
return keys
