-- Lists some more of the tasks to cancel or requeue. The list expires unless it is committed.
-- Takes:   id, first (their place in the list), tasks.
-- Changes: the `selection`.
-- Returns: nothing.
local flat = {}
for i, task in ipairs(args.tasks) do flat[2 * i - 1], flat[2 * i] = args.first + i, task end
call('ZADD', K.selection(args.id), unpack(flat))
call('EXPIRE', K.selection(args.id), 600)
