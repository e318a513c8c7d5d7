-- The Celery message (protocol 2) that tells a worker to claim a task.
local UNHEARD_SECONDS, UNHEARD_MOST = 60, 10000
local doorbell_prefix = ARGV[2] -- given only if this Redis is the broker; otherwise the caller passes `doorbells` on

local function send_doorbell(worker, task)
  if not doorbell_prefix then return table.insert(doorbells, {worker, task}) end
  local queue, id = doorbell_prefix .. worker, task .. '.' .. redis.sha1hex(clock[1] .. clock[2]):sub(1, 6)
  -- A failure must not cut the transition short: the sweep sends another.
  redis.pcall('LPUSH', queue, cjson.encode({
    body = '[["' .. task .. '"],{},{}]', ['content-encoding'] = 'utf-8', ['content-type'] = 'application/json',
    headers = {lang = 'py', task = 'tickover.run', id = id, argsrepr = "('" .. task .. "',)",
      kwargsrepr = '{}', ignore_result = true},
    properties = {correlation_id = id, delivery_tag = id, delivery_mode = 2, priority = 0,
      delivery_info = {exchange = '', routing_key = queue}},
  }))
  redis.pcall('LTRIM', queue, 0, UNHEARD_MOST)
  redis.pcall('EXPIRE', queue, UNHEARD_SECONDS)
end
