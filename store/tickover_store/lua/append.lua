-- Journals a running task's progress. Returns how many letters the task has.
--include journal
append_entries(leased_task())
ring()
return call('LLEN', K.mail(a.task))
