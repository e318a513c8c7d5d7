-- Logs one event that changes no state.
-- Takes:   type, agent, data. To fence it: task, token.
-- Changes: the log.
-- Returns: nothing.
--include tasks/lib/task
if args.token then leased_task() end
emit(args.type, args.agent, args.task, args.data)
