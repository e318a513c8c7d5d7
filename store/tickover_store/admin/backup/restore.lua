-- Moves staged keys into an empty namespace, all at once. Without any, it only checks that it is empty.
-- Takes:   staging (their prefix), count, expiries, archive.
-- Changes: every key of the namespace.
-- Returns: nothing.
--creates the store
if args.staging and call('HGET', K.meta, 'restored') == args.staging then return end
-- A service that follows the log may have made an empty stream for its consumer group.
if call('EXISTS', K.meta, K.tasks) + call('XLEN', K.log) > 0 then
  refuse('Refused', 'The namespace ' .. KEYS[1]:match('{(.*)}') .. ' is not empty, and a restore replaces nothing. ' ..
    'Set TICKOVER_NAMESPACE to a new name, or use an empty Redis, and restore before `tickover apply` or `up`.')
end
if not args.staging then return end

local staged = call('KEYS', args.staging .. '*')
if #staged ~= args.count then
  refuse('Refused', 'Redis restarted, or another restore began, while this one ran. Nothing was restored: run it again.')
end
for _, key in ipairs(staged) do call('RENAME', key, KEYS[1] .. key:sub(#args.staging + 1)) end
for name, time in pairs(args.expiries) do call('PEXPIREAT', KEYS[1] .. name, integer_text(time)) end
call('HSET', K.meta, 'restored', args.staging)
if args.archive then
  call('HSET', K.archive, 'root', args.archive)
  if call('HEXISTS', K.meta, 'archive') == 1 then call('HSET', K.meta, 'archive', args.archive) end
end
