-- A model call failed. Returns how long its breaker stays open, if it is.
--include tasks/lib/spending
--include tasks/lib/breaker
local t = leased_task()
local b = breaker(a.model)
if get(t, 'reservation') then
  if a.refund then settle(t, {calls = 1, tokens = 0, nano = 0}) else unset(t, 'reservation') end
  emit('model.failed', t.agent, t.id, {model = a.model, message = a.message})
  if a.outage then b = breaker_failed(a.model, a.message) end
  ring()
end
return a.outage and b.resumes and math.max(b.resumes - now, setting('backoff')) or nil
