-- Reads one page of an agent's results, or of its tasks in some states.
-- Takes:   agent, most, bytes, and either after and through or states and skip.
-- Changes: nothing.
-- Returns: {items, total}.
--include agents/lib/excerpts
if args.states then return tasks_in(args.agent, args.states, args.skip, args.most, args.bytes) end
local items = {}
add_results(items, args.agent, args.after, args.through, args.most, args.bytes)
return {items = list_or_nil(items), total = call('ZCOUNT', K.results(args.agent), args.after + 1, args.through)}
