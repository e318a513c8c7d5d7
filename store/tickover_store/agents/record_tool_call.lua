-- Records the measurements of one tool call, and its error if it had one.
--include tasks/lib/task
leased_task()
local calls, totals, errors = K.tool_calls(a.agent), K.tool_calls(a.agent, 'totals'), K.tool_errors(a.agent)
if call('LPOS', calls, a.record) then return end
call('LPUSH', calls, a.record)
call('LTRIM', calls, 0, a.calls_kept - 1)

local c = cjson.decode(a.record)
local sums = cjson.decode(call('HGET', totals, c.name) or '{}')
for field, by in pairs({
  [c.status] = 1, duration_ms = c.duration_ms, input_chars = c.input_chars, output_chars = c.output_chars,
}) do sums[field] = (sums[field] or 0) + by end
call('HSET', totals, c.name, cjson.encode(sums))

if not a.message then return end
local field = redis.sha1hex(cjson.encode({c.name, c.error_type, a.message}))
local before = cjson.decode(call('HGET', errors, field) or '{}')
call('HSET', errors, field, object({
  message = a.message, occurrences = (before.occurrences or 0) + 1, time = now, seq = next_seq(),
}, {call = a.record}))
if call('HLEN', errors) > a.errors_kept then
  local all, oldest, least = call('HGETALL', errors), nil, math.huge
  for i = 1, #all, 2 do
    local seq = cjson.decode(all[i + 1]).seq
    if seq < least then oldest, least = all[i], seq end
  end
  call('HDEL', errors, oldest)
end
