-- A model that keeps failing is left alone for a while, then tried by one call at a time.
--include tasks/lib/waiters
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

-- An account that is empty will not mend by itself, so one such failure opens the breaker.
local function breaker_failed(model, message, account)
  local b = breaker(model)
  b.failures, b.message = b.failures + 1, message
  if (account and not b.account) or (b.failures >= BREAKER_FAILURES and not b.resumes) then
    b.trials, b.account = 1, account or nil
    open_breaker(b)
    emit('model.down', nil, nil, {model = model, message = message, account = b.account})
  end
  save_breaker(model, b)
  return b
end

local function breaker_succeeded(model)
  local json = call('HGET', K.breakers, model)
  if not json then return end
  call('HDEL', K.breakers, model)
  local b = cjson.decode(json)
  if not b.resumes then return end
  emit('model.recovered', nil, nil, {model = model, account = b.account})
  retry_waiters(OUTAGE)
end
