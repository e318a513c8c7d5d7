-- Changes some of an agent's tools, all or none, and once for each key.
-- Takes:   agent, changes, key, exclusive, most, most_bytes, kept. When the agent asks: task, token.
-- Changes: the agent's `toolsmith` and `tool_versions`. Logs toolsmith.changed and toolsmith.removed.
-- Returns: nothing.
--include tasks/lib/task
--include redis/lib/room
if args.token then leased_task() end
local registry, versions = K.toolsmith(args.agent), K.tool_versions(args.agent)

local tools, order = {}, 0
for _, json in ipairs(call('HVALS', registry)) do
  local tool = cjson.decode(json)
  for _, key in ipairs(tool.keys) do
    if key == args.key then return end
  end
  tools[tool.name], order = tool, math.max(order, tool.order)
end

local sizes, grows = {}, false
for name, tool in pairs(args.exclusive and {} or tools) do sizes[name] = tool.size end
for _, change in ipairs(args.changes) do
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
  if number > args.most or bytes > args.most_bytes then
    refuse('LimitExceeded', 'An agent may keep ' .. args.most .. ' tools and ' .. args.most_bytes / 2 ^ 20 ..
      ' MiB of them. Update one instead, or prune them with `tickover tools import --replace`.')
  end
  check_room()
end

for name, tool in pairs(tools) do
  if not sizes[name] then
    call('HDEL', registry, name)
    for version = math.max(1, tool.version - args.kept + 1), tool.version do
      call('HDEL', versions, name .. ':' .. version)
    end
    emit('toolsmith.removed', args.agent, args.task, {name = name})
  end
end

for _, change in ipairs(args.changes) do
  order = order + 1
  local tool = tools[change.name] or {name = change.name, version = 0, order = order, keys = {}}
  local digest = change.definition and redis.sha1hex(change.definition) or tool.digest
  if digest ~= tool.digest or change.loaded ~= tool.loaded then
    if digest ~= tool.digest then
      tool.version, tool.digest, tool.size = tool.version + 1, digest, #change.definition
      tool.origin, tool.offer = change.origin, change.offer
      call('HSET', versions, tool.name .. ':' .. tool.version,
        object({version = tool.version, time = now, task = args.task}, {definition = change.definition}))
      call('HDEL', versions, tool.name .. ':' .. (tool.version - args.kept))
    end
    tool.loaded = change.loaded
    table.insert(tool.keys, 1, args.key)
    tool.keys[args.kept + 1] = nil
    call('HSET', registry, tool.name, cjson.encode(tool))
    emit('toolsmith.changed', args.agent, args.task, {name = tool.name, version = tool.version, loaded = tool.loaded})
  end
end
