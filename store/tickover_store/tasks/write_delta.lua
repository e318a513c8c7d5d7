-- Adds a piece of a reply to the stream that viewers read.
-- Takes:   task, token, stream, text, reasoning.
-- Changes: the task's `deltas`, which expire after a minute.
-- Returns: nothing.
--include tasks/lib/task
local key = K.deltas(leased_task().id)
call('XADD', key, 'MAXLEN', '~', 10000, '*', 'stream', args.stream, 'text', args.text, 'reasoning', args.reasoning,
  'position', call('LLEN', K.journal(args.task)))
call('EXPIRE', key, 60)
