-- Goes on with the operations that other scripts have left, of every kind.
--include agents/lib/removal
--include tasks/lib/orphans
--include tasks/lib/selections

local function continue_operation(op)
  local own = actor
  actor = op.actor -- what it logs is the doing of whoever began it
  local result = CONTINUE[op.kind](op)
  actor = own
  return result
end

-- Returns whether any is left.
local function continue_operations()
  for _, name in ipairs(call('HRANDFIELD', K.bulk, 40)) do
    local json = has_allowance() and call('HGET', K.bulk, name)
    local op = json and cjson.decode(json)
    if op and CONTINUE[op.kind] and (op.attended or 0) <= now then continue_operation(op) end
  end
  return call('EXISTS', K.bulk) == 1
end
