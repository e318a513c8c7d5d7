-- Reads a row for each of these tasks that exists.
-- Takes:   ids, asking (only those that wait for a person), bytes.
-- Changes: nothing.
-- Returns: {rows, as_of (how many events the log held)}.
--include agents/lib/excerpts
local FIELDS = {'id', 'agent', 'kind', 'level', 'parent', 'step', 'seq', 'state', 'waiting_for', 'reason', 'request',
  'error', 'attempts', 'calls', 'input_tokens', 'output_tokens', 'nano_usd', 'created', 'finished', 'due'}

local function start_of(id, field)
  local json = call('HGET', K.task(id), field)
  if json and json ~= 'null' then return clip(json:byte() == 34 and cjson.decode(json) or json, args.bytes) end
end

local rows = {}
for _, id in ipairs(args.ids) do
  if call('HEXISTS', K.task(id), args.asking and 'request' or 'state') == 1 then
    local row = fields(K.task(id), FIELDS)
    row.input, row.output, row.children = start_of(id, 'input'), start_of(id, 'output'), call('ZCARD', K.children(id))
    rows[#rows + 1] = row
  end
end
return {rows = rows, as_of = setting('events') or 0}
