-- Journals a running task's progress. Returns how many letters the task has.
--include tasks/lib/journal
append_entries(leased_task())
ring()
return call('LLEN', K.mail(a.task))
