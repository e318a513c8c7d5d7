-- Moves a level's high-water mark to a slot, and returns a batch of the levels that are due by then.
local GAPS = 10000
local period, mark = setting('period:' .. a.level), setting('mark:' .. a.level)
if a.slot > now or a.slot < mark or a.slot % period ~= 0 or now - a.slot >= period + a.late then return end
if a.slot - period > mark then
  call('ZADD', K.gaps(a.level), a.slot - period, (mark + 1) .. ' ' .. (a.slot - period))
  call('ZREMRANGEBYRANK', K.gaps(a.level), 0, -GAPS - 1)
end
if a.slot > mark then call('HSET', K.meta, 'mark:' .. a.level, a.slot, 'late:' .. a.level, now - a.slot) end

local due, batch = call('ZRANGE', K.due(a.level), '-inf', a.slot, 'BYSCORE', 'LIMIT', 0, a.limit, 'WITHSCORES'), {}
for i = 1, #due, 2 do
  local agent, level = due[i]:match('(%S+) (%S+)')
  local v = call('HMGET', K.agent(agent), 'template', 'variables', level .. ':from', level .. ':reason')
  batch[#batch + 1] = {agent = agent, level = level, since = tonumber(due[i + 1]), template = v[1] or nil,
    variables = v[2] or nil, start = tonumber(v[3]) or now, reason = v[4] or 'idle'}
end
return {due = batch, version = call('HGET', K.meta, 'version')}
