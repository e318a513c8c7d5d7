-- Runs a failed or cancelled task again, from its journal or afresh.
--include tasks/lib/endings
if a.by then leased_task() end
local t = known_task(a.id)
if a.by and t.agent ~= a.by then refuse('Refused', 'Task ' .. t.id .. ' belongs to another agent.') end
if get(t, 'requeued') == a.request then return everything(t.id) end
if t.state ~= 'failed' and (a.by or t.state ~= 'cancelled') then
  refuse('Refused', 'Task ' .. t.id .. ' is ' .. t.state .. '. Only a failed ' .. (a.by and '' or 'or cancelled ') ..
    'task can be requeued.')
end
if t.kind ~= 'flow' then known_policy(t.agent) end
if a.by and (tonumber(get(t, 'agent_requeues')) or 0) >= LIMIT.AGENT_REQUEUES then
  refuse('Refused', 'Task ' .. t.id .. ' has been requeued ' .. LIMIT.AGENT_REQUEUES ..
    ' times, which is the limit for an agent. A person can still run `tickover requeue`.')
end
check_backlog(t.agent, 1)

if a.by then count(t, 'agent_requeues') end
set(t, {requeued = a.request})
if a.fresh then
  cancel_descendants(t.id, 'Its parent ' .. t.id .. ' started over.')
  call('DEL', K.journal(t.id), K.mail(t.id), K.steps(t.id), K.deltas(t.id))
  unset(t, 'charged_calls', 'charged_tokens', 'charged_nano')
  count(t, 'round')
end
revive(t, {by = a.by and 'agent' or 'person', fresh = a.fresh})
ring()
return everything(t.id)
