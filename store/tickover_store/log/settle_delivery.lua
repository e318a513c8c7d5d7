-- Records how a try went. A success always counts; a failure only if no later try has begun.
-- Takes:   id, sink, attempts, error, ms (until the next try), patience.
-- Changes: the delivery's state and the sink's outbox.
-- Returns: nothing.
local key, outbox, failed = K.delivery(args.id), K.outbox(args.sink), K.outbox(args.sink, 'failed')
local d = fields(key, {'state', 'attempts', 'since'})
if not d.state or (args.error and (d.state ~= 'pending' or tonumber(d.attempts) ~= args.attempts)) then return end

local function end_as(state)
  call('HSET', key, 'state', state, 'finished', now)
  call('PEXPIRE', key, setting('keep'))
  call('ZREM', outbox, args.id)
end

if not args.error then
  end_as('delivered')
  call('HDEL', key, 'error')
  call('ZREM', failed, args.id)
  call('DEL', K.outbox(args.sink, 'error'))
  return
end
call('HSET', key, 'error', args.error)
call('SET', K.outbox(args.sink, 'error'), args.error)
if args.ms and now - (d.since or now) < args.patience then
  call('ZADD', outbox, now + args.ms, args.id)
else
  end_as('failed')
  call('ZADD', failed, now, args.id)
end
