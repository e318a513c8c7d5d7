-- Keys in a form that any version of Redis or Valkey can be given back, which a DUMP is not.
--include tasks/lib/task
--include tasks/lib/task_keys
local READERS = {string = {'GET'}, hash = {'HGETALL'}, list = {'LRANGE', 0, -1}, set = {'SMEMBERS'},
  zset = {'ZRANGE', 0, -1, 'WITHSCORES'}}

local function add_copy(copies, key, kind, items, expires)
  copies[#copies + 1] = {key = key:sub(#KEYS[1] + 1), type = kind, items = items, expires = expires}
end

-- Streams are left out: the log is read separately, and token deltas are not worth keeping.
local function copy_key(copies, key)
  local kind = call('TYPE', key).ok
  local reader = READERS[kind]
  if not reader then return end
  local value, expires = call(reader[1], key, unpack(reader, 2)), call('PEXPIRETIME', key)
  add_copy(copies, key, kind, kind == 'string' and {value} or value, expires > 0 and expires or nil)
end

-- A task's own keys, and its entries in the indexes, which are therefore never read whole.
local function copy_task(t)
  local copies = {}
  for _, key in ipairs(keys_of(t.id)) do copy_key(copies, key) end
  for _, index in ipairs(indexes_of(t)) do
    local score = call('ZSCORE', index, t.id)
    if score then add_copy(copies, index, 'zset', {t.id, score}) end
  end
  local key = get(t, 'key')
  if key and call('HGET', K.task_keys(t.agent), key) == t.id then
    add_copy(copies, K.task_keys(t.agent), 'hash', {key, t.id})
  end
  return copies
end
