-- Records how a try went. A success always counts; a failure only if no later try has begun.
local key, outbox, failed = K.delivery(a.id), K.outbox(a.sink), K.outbox(a.sink, 'failed')
local d = fields(key, {'state', 'attempts', 'since'})
if not d.state or (a.error and (d.state ~= 'pending' or tonumber(d.attempts) ~= a.attempts)) then return end

local function conclude(state)
  call('HSET', key, 'state', state, 'finished', now)
  call('PEXPIRE', key, setting('keep'))
  call('ZREM', outbox, a.id)
end

if not a.error then
  conclude('delivered')
  call('HDEL', key, 'error')
  call('ZREM', failed, a.id)
  call('DEL', K.outbox(a.sink, 'error'))
  return
end
call('HSET', key, 'error', a.error)
call('SET', K.outbox(a.sink, 'error'), a.error)
if a.ms and now - (d.since or now) < a.patience then
  call('ZADD', outbox, now + a.ms, a.id)
else
  conclude('failed')
  call('ZADD', failed, now, a.id)
end
