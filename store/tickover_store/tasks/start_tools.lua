-- Journals a running task's progress and, unless the namespace is stopped, the start of its next tool calls.
-- Takes:   task, token, position, entries, starts (how many of the last entries those starts are).
-- Changes: as append_journal.lua does.
-- Returns: {started, inbox_length}.
--include tasks/lib/journal
local t = leased_task()
local started = not is_stopped() or call('LLEN', K.journal(t.id)) >= args.position + #args.entries
for _ = 1, started and 0 or args.starts do table.remove(args.entries) end
append_entries(t)
assign_tasks()
return {started = started, inbox_length = call('LLEN', K.mail(t.id))}
