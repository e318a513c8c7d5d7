-- Forgets a worker that stops.
-- Takes:   name.
-- Changes: the worker's record, which is deleted. Tasks that it had yet to claim go to others.
-- Returns: nothing.
--include tasks/lib/workers
forget_worker(args.name)
assign_tasks()
