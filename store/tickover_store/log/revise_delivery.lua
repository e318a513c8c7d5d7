-- A person sends an undelivered delivery again now, or gives it up.
local key = K.delivery(a.id)
local state = call('HGET', key, 'state')
if state ~= 'pending' and state ~= 'failed' then return false end

call('ZREM', K.outbox(a.sink, 'failed'), a.id)
if a.discard then
  call('ZREM', K.outbox(a.sink), a.id)
  call('HSET', key, 'state', 'discarded', 'finished', now)
  call('PEXPIRE', key, setting('keep'))
  return true
end
call('PERSIST', key)
call('HDEL', key, 'finished', 'since')
call('HSET', key, 'state', 'pending')
call('ZADD', K.outbox(a.sink), now, a.id)
call('SADD', K.outboxes, a.sink)
call('LPUSH', K.outbox_bell, 1)
call('LTRIM', K.outbox_bell, 0, 0)
return true
