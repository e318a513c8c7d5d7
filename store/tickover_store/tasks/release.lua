-- Records that a model call failed.
-- Takes:   task, token, model, message, refund, outage, account.
-- Changes: the task's reservation, the spending of its budgets, and the model's breaker. Logs model.failed, and
--          model.down when the breaker opens.
-- Returns: the ms for which the breaker stays open, or nothing.
--include tasks/lib/spending
--include tasks/lib/breaker
local t = leased_task()
local b = breaker(args.model)
if get(t, 'reservation') then
  if args.refund then settle(t, {calls = 1, tokens = 0, nano = 0}) else unset(t, 'reservation') end
  emit('model.failed', t.agent, t.id, {model = args.model, message = args.message})
  if args.outage then b = breaker_failed(args.model, args.message, args.account) end
  assign_tasks()
end
return args.outage and b.resumes and math.max(b.resumes - now, setting('backoff')) or nil
