-- Reads where an agent comes from, and refuses a name that is no agent.
-- Takes:   agent.
-- Changes: nothing.
-- Returns: {template, variables}.
--include agents/lib/policy
local p = find_policy(args.agent)
if not p or p.kind ~= 'agent' then require_agent(args.agent) end
return fields(K.agent(args.agent), {'template', 'variables'})
