-- Runs a failed or cancelled task again, from its journal or afresh.
-- Takes:   id, request (makes it safe to repeat), fresh. When an agent asks: by (its name), task, token.
-- Changes: the task to `queued`. With `fresh` it deletes its journal and cancels its descendants. Logs
--          task.requeued.
-- Returns: the task's hash.
--include tasks/lib/endings
if args.by then leased_task() end
local t = require_task(args.id)
if args.by and t.agent ~= args.by then refuse('Refused', 'Task ' .. t.id .. ' belongs to another agent.') end
if get(t, 'requeued') == args.request then return task_hash(t.id) end
if t.state ~= 'failed' and (args.by or t.state ~= 'cancelled') then
  refuse('Refused', 'Task ' .. t.id .. ' is ' .. t.state .. '. Only a failed ' .. (args.by and '' or 'or cancelled ') ..
    'task can be requeued.')
end
if t.kind ~= 'flow' then require_policy(t.agent) end
if args.by and (tonumber(get(t, 'agent_requeues')) or 0) >= LIMIT.AGENT_REQUEUES then
  refuse('Refused', 'Task ' .. t.id .. ' has been requeued ' .. LIMIT.AGENT_REQUEUES ..
    ' times, which is the limit for an agent. A person can still run `tickover requeue`.')
end
check_backlog(t.agent, 1)

if args.by then count(t, 'agent_requeues') end
set(t, {requeued = args.request})
if args.fresh then
  cancel_descendants(t.id, 'Its parent ' .. t.id .. ' started over.')
  call('DEL', K.journal(t.id), K.mail(t.id), K.steps(t.id), K.deltas(t.id))
  unset(t, 'charged_calls', 'charged_tokens', 'charged_nano')
  count(t, 'round')
end
revive(t, {by = args.by and 'agent' or 'person', fresh = args.fresh})
assign_tasks()
return task_hash(t.id)
