-- Stops or restarts an agent's ticks. Each level's next slot records the change.
-- Takes:   agent, paused.
-- Changes: the agent's hash and the due index. Logs agent.paused or agent.resumed.
--          Resuming starts a tick if an urgent signal is unread.
-- Returns: nothing.
--include agents/lib/levels
require_agent(args.agent)
if is_paused(args.agent) == args.paused then return end
if args.paused then call('HSET', K.agent(args.agent), 'paused', now) else call('HDEL', K.agent(args.agent), 'paused') end
emit(args.paused and 'agent.paused' or 'agent.resumed', args.agent)
for _, level in ipairs(LEVELS) do mark_due(args.agent, level) end
start_urgent_tick(args.agent)
assign_tasks()
