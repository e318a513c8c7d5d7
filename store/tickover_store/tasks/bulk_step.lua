-- Takes one short step of the bulk operations that are under way, or of one selection.
-- Takes:   selection (its id), or nothing.
-- Changes: a few of the tasks that they concern, as `cancel`, `requeue` or the sweep would.
-- Returns: {more, idle (what is left is another caller's)}, or for a selection {more, results},
--          each {task (its hash)} or {id, refusal}.
--include tasks/lib/bulk_steps
local reply
if args.selection then
  local op = find_operation('selection', args.selection)
  if op then op.attended = now + ATTENDED_MS end
  reply = {results = op and continue_operation(op) or {}, more = call('EXISTS', K.selection(args.selection)) == 1}
else
  reply = {more = continue_operations()}
  reply.idle = has_allowance()
end
assign_tasks()
return reply
