-- Reads a row for each of these agents and flows that exists.
-- Takes:   names.
-- Changes: nothing.
-- Returns: {rows, as_of (how many events the log held)}.
local rows = {}
for _, name in ipairs(args.names) do
  local found = call('HMGET', K.agent(name), 'policy', 'paused')
  if found[1] then
    rows[#rows + 1] = {name, cjson.decode(found[1]).kind, found[2] ~= false, call('ZCARD', K.by_agent(name))}
  end
end
return {rows = rows, as_of = setting('events') or 0}
