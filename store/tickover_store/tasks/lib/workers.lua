-- Forgetting a worker, and taking back a doorbell.
--include tasks/lib/backlog

local function reassign(t)
  withdraw(t)
  enqueue(t)
end

-- Its leases are left to run out: it may only be cut off.
local function forget_worker(name)
  local queue = call('HGET', K.worker(name), 'queue')
  if queue then call('ZREM', K.vacancies(queue), name) end
  call('ZREM', K.workers, name)
  call('DEL', K.worker(name))
  for _, id in ipairs(call('SMEMBERS', K.assigned(name))) do
    local t = find_task(id)
    if t and t.state == 'queued' then reassign(t) end
  end
end
