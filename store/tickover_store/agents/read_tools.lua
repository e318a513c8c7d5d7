-- Reads one written tool, or all, as of one moment.
-- Takes:   agent, name.
-- Changes: nothing.
-- Returns: a list of {entry, current version}, both as JSON.
local registry, found = K.toolsmith(args.agent), {}
for _, json in ipairs(args.name and {call('HGET', registry, args.name) or nil} or call('HVALS', registry)) do
  local tool = cjson.decode(json)
  found[#found + 1] = {json, call('HGET', K.tool_versions(args.agent), tool.name .. ':' .. tool.version)}
end
return found
