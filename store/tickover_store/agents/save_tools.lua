-- Changes some of an agent's tools, all or none, under a task's lease if one is given.
--include tasks/lib/task
--include redis/lib/room
if a.token then leased_task() end
local shelf, versions = K.toolsmith(a.agent), K.tool_versions(a.agent)

local tools, order = {}, 0
for _, json in ipairs(call('HVALS', shelf)) do
  local tool = cjson.decode(json)
  for _, key in ipairs(tool.keys) do
    if key == a.key then return end
  end
  tools[tool.name], order = tool, math.max(order, tool.order)
end

local sizes, grows = {}, false
for name, tool in pairs(a.exclusive and {} or tools) do sizes[name] = tool.size end
for _, change in ipairs(a.changes) do
  local old = tools[change.name]
  if change.follows and change.follows ~= (old and old.version or 0) then
    refuse('Conflict', 'The tool ' .. change.name .. ' was changed meanwhile. Inspect it, then try again.')
  end
  sizes[change.name] = change.definition and #change.definition or old.size
  grows = grows or change.definition ~= nil
end
if grows then
  local number, bytes = 0, 0
  for _, size in pairs(sizes) do number, bytes = number + 1, bytes + size end
  if number > a.most or bytes > a.most_bytes then
    refuse('LimitExceeded', 'An agent may keep ' .. a.most .. ' tools and ' .. a.most_bytes / 2 ^ 20 ..
      ' MiB of them. Update one instead, or prune them with `tickover tools import --replace`.')
  end
  check_room()
end

for name, tool in pairs(tools) do
  if not sizes[name] then
    call('HDEL', shelf, name)
    for version = math.max(1, tool.version - a.kept + 1), tool.version do
      call('HDEL', versions, name .. ':' .. version)
    end
    emit('toolsmith.removed', a.agent, a.task, {name = name})
  end
end

for _, change in ipairs(a.changes) do
  order = order + 1
  local tool = tools[change.name] or {name = change.name, version = 0, order = order, keys = {}}
  local digest = change.definition and redis.sha1hex(change.definition) or tool.digest
  if digest ~= tool.digest or change.loaded ~= tool.loaded then
    if digest ~= tool.digest then
      tool.version, tool.digest, tool.size = tool.version + 1, digest, #change.definition
      tool.origin, tool.offer = change.origin, change.offer
      call('HSET', versions, tool.name .. ':' .. tool.version,
        object({version = tool.version, time = now, task = a.task}, {definition = change.definition}))
      call('HDEL', versions, tool.name .. ':' .. (tool.version - a.kept))
    end
    tool.loaded = change.loaded
    table.insert(tool.keys, 1, a.key)
    tool.keys[a.kept + 1] = nil
    call('HSET', shelf, tool.name, cjson.encode(tool))
    emit('toolsmith.changed', a.agent, a.task, {name = tool.name, version = tool.version, loaded = tool.loaded})
  end
end
