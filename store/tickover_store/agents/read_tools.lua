-- The named tools, or all, each with its current version, as of one moment.
local shelf, found = K.toolsmith(a.agent), {}
for _, json in ipairs(a.name and {call('HGET', shelf, a.name) or nil} or call('HVALS', shelf)) do
  local tool = cjson.decode(json)
  found[#found + 1] = {json, call('HGET', K.tool_versions(a.agent), tool.name .. ':' .. tool.version)}
end
return found
