-- Journals a running task's progress.
-- Takes:   task, token, position, entries.
-- Changes: the task's journal and usage. A reply also settles its reservation and closes its model's breaker. Logs
--          each entry's event.
-- Returns: how many messages its inbox holds.
--include tasks/lib/journal
append_entries(leased_task())
assign_tasks()
return call('LLEN', K.mail(args.task))
