-- Moves the `a.count` keys under `a.staging` into an empty namespace, all at once. Without those, only checks.
--creates the store
if a.staging and call('HGET', K.meta, 'restored') == a.staging then return end
-- A service that follows the log may have made an empty stream for its consumer group.
if call('EXISTS', K.meta, K.tasks) + call('XLEN', K.log) > 0 then
  refuse('Refused', 'The namespace ' .. KEYS[1]:match('{(.*)}') .. ' is not empty, and a restore replaces nothing. ' ..
    'Set TICKOVER_NAMESPACE to a new name, or use an empty Redis, and restore before `tickover apply` or `up`.')
end
if not a.staging then return end

local staged = call('KEYS', a.staging .. '*')
if #staged ~= a.count then
  refuse('Refused', 'Redis restarted, or another restore began, while this one ran. Nothing was restored: run it again.')
end
for _, key in ipairs(staged) do call('RENAME', key, KEYS[1] .. key:sub(#a.staging + 1)) end
for name, time in pairs(a.expiries) do call('PEXPIREAT', KEYS[1] .. name, plain(time)) end
call('HSET', K.meta, 'restored', a.staging)
if a.archive then
  call('HSET', K.archive, 'root', a.archive)
  if call('HEXISTS', K.meta, 'archive') == 1 then call('HSET', K.meta, 'archive', a.archive) end
end
