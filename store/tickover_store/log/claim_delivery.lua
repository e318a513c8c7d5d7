-- Takes a sink's next delivery by putting it off for `a.ms`, after which any sender may try it again.
local outbox = K.outbox(a.sink)
local head = call('ZRANGE', outbox, 0, 0, 'WITHSCORES')
if not head[1] then
  call('DEL', K.outbox(a.sink, 'error'))
  call('ZREMRANGEBYSCORE', K.outbox(a.sink, 'failed'), '-inf', now - setting('keep'))
  if call('EXISTS', K.outbox(a.sink, 'failed')) == 0 then call('SREM', K.outboxes, a.sink) end
  return
end
if tonumber(head[2]) > now then return {wait = head[2] - now} end

local key = K.delivery(head[1])
call('ZADD', outbox, now + a.ms, head[1])
call('HINCRBY', key, 'attempts', 1)
call('HSETNX', key, 'since', now)
return {delivery = call('HGETALL', key)}
