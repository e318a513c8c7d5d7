-- Runs a level now, by hand, whether or not it has work.
-- Takes:   agent, level.
-- Changes: a new tick, unless one is under way. Logs task.submitted, or task.requeued if it resumes a failed one.
-- Returns: the tick's hash.
--adds new work
--include agents/lib/levels
local l = require_agent(args.agent).levels[args.level]
if not l or not l.thinks then
  refuse('Refused', 'The ' .. args.level .. ' level of ' .. args.agent .. (l and ' has no `prompt`' or ' is turned off') ..
    ', so there is nothing to run. Change that under [agents.' .. args.agent .. '.' .. args.level .. '].')
end
check_room()
if args.level == 'minute' then release_held(args.agent) end
local t = start_tick(args.agent, args.level, now)
assign_tasks()
return task_hash(t.id)
