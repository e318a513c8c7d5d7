-- Adds a piece of a reply to the task's short-lived stream.
--include tasks/lib/task
local key = K.deltas(leased_task().id)
call('XADD', key, 'MAXLEN', '~', 10000, '*', 'stream', a.stream, 'text', a.text, 'reasoning', a.reasoning,
  'position', call('LLEN', K.journal(a.task)))
call('EXPIRE', key, 60)
