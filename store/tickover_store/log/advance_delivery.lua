-- Records that one part of a delivery has arrived, and gives its sender time for the next.
-- Takes:   id, sink, attempts, part (its digest), ms.
-- Changes: the delivery's `sent`, and its place in the sink's outbox.
-- Returns: false if a later try has begun or it was given up, so that this sender must stop.
local key = K.delivery(args.id)
local d = fields(key, {'state', 'attempts', 'sent'})
if not d.state then return false end
call('HSET', key, 'sent', (d.sent or '') .. args.part .. ' ')
if d.state ~= 'pending' or tonumber(d.attempts) ~= args.attempts then return false end
call('ZADD', K.outbox(args.sink), now + args.ms, args.id)
return true
