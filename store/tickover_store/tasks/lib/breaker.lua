-- A model that keeps failing is left alone for a while, then tried by one call at a time.
--include tasks/lib/spending
local OUTAGE = '#outage' -- the scope of tasks that wait for a model to come back
local BREAKER_FAILURES = 5
local BREAKER_MEMORY_MS = 60000

local function breaker(model)
  local json = call('HGET', K.breakers, model)
  local b = json and cjson.decode(json)
  if b and b.at + BREAKER_MEMORY_MS * (b.resumes and 5 or 1) > now then return b end
  return {failures = 0}
end

local function save_breaker(model, b)
  b.at = now
  call('HSET', K.breakers, model, cjson.encode(b))
end

local function open_breaker(b)
  b.resumes = now + setting('backoff') * math.min(2 ^ b.trials, 30)
end

local function breaker_failed(model, message)
  local b = breaker(model)
  b.failures, b.message = b.failures + 1, message
  if b.failures >= BREAKER_FAILURES and not b.resumes then
    b.trials = 1
    open_breaker(b)
    emit('model.down', nil, nil, {model = model, message = message})
  end
  save_breaker(model, b)
  return b
end

local function breaker_succeeded(model)
  local json = call('HGET', K.breakers, model)
  if not json then return end
  call('HDEL', K.breakers, model)
  if not cjson.decode(json).resumes then return end
  emit('model.recovered', nil, nil, {model = model})
  retry_waiters(OUTAGE)
end
