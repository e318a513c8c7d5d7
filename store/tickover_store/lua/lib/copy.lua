-- A key's value in a form that any version of Redis or Valkey can be given back, which a DUMP is not.
local READERS = {string = {'GET'}, hash = {'HGETALL'}, list = {'LRANGE', 0, -1}, set = {'SMEMBERS'},
  zset = {'ZRANGE', 0, -1, 'WITHSCORES'}}

-- Streams are left out: the log is read separately, and token deltas are not worth keeping.
local function copy_into(copies, key)
  local kind = call('TYPE', key).ok
  local reader = READERS[kind]
  if not reader then return end
  local value, expires = call(reader[1], key, unpack(reader, 2)), call('PEXPIRETIME', key)
  copies[#copies + 1] = {key = key:sub(#KEYS[1] + 1), type = kind, items = kind == 'string' and {value} or value,
    expires = expires > 0 and expires or nil}
end
