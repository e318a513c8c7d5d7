-- One page of an agent's results, or of its tasks in some states. Writes nothing.
--include agents/lib/excerpts
if a.states then return tasks_in(a.agent, a.states, a.skip, a.most, a.bytes) end
local items = {}
add_results(items, a.agent, a.after, a.through, a.most, a.bytes)
return {items = listed(items), total = call('ZCOUNT', K.results(a.agent), a.after + 1, a.through)}
