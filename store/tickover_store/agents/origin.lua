-- The template and variables of an agent, which must exist.
--include agents/lib/policy
local p = find_policy(a.agent)
if not p or p.kind ~= 'agent' then agent_policy(a.agent) end
return fields(K.agent(a.agent), {'template', 'variables'})
