-- Stops or restarts an agent's ticks. Each level's next slot records the change.
--include agents/lib/levels
agent_policy(a.agent)
if is_paused(a.agent) == a.paused then return end
if a.paused then call('HSET', K.agent(a.agent), 'paused', now) else call('HDEL', K.agent(a.agent), 'paused') end
emit(a.paused and 'agent.paused' or 'agent.resumed', a.agent)
for _, level in ipairs(LEVELS) do wake(a.agent, level) end
heed_urgent(a.agent)
ring()
