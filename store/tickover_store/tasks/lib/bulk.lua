-- Work that grows with the backlog goes in short steps. A script does what its allowance covers, and saves the rest as
-- an operation, {kind, id, ...}, which its caller goes on with. If the caller dies, the sweep does.
local CONTINUE = {} -- for each kind of operation, the function that takes its next step
local CHANGE, LOOK = 1, 0.1 -- what it costs to change a task, and to read one
local allowance, left_over = 12, false

local function has_allowance()
  return allowance > 0
end

local function use_allowance(cost)
  allowance = allowance - cost
end

local function find_operation(kind, id)
  local json = call('HGET', K.bulk, kind .. ' ' .. id)
  return json and cjson.decode(json)
end

local function save_operation(op)
  op.actor = actor
  call('HSET', K.bulk, op.kind .. ' ' .. op.id, cjson.encode(op))
  left_over = true
end

local function end_operation(op)
  call('HDEL', K.bulk, op.kind .. ' ' .. op.id)
end

-- Visits a sorted set's members with scores above `op.after`, up to `op.through`. Returns whether it came to the end.
local function walk(op, key, visit)
  while has_allowance() do
    local page = call('ZRANGE', key, '(' .. (op.after or 0), op.through or '+inf', 'BYSCORE', 'LIMIT', 0, 20, 'WITHSCORES')
    if #page == 0 then return true end
    for i = 1, #page, 2 do
      if not has_allowance() then return false end
      op.after = page[i + 1]
      use_allowance(LOOK)
      visit(page[i])
    end
  end
  return false
end

-- The same for a whole sorted set or hash, in no order, with ZSCAN or HSCAN. A member may be visited twice.
local function scan(op, command, key, visit)
  while has_allowance() do
    local page = call(command, key, op.cursor or 0, 'COUNT', 20)
    op.cursor = page[1]
    use_allowance(LOOK)
    for i = 1, #page[2], 2 do
      use_allowance(3 * LOOK)
      visit(page[2][i])
    end
    if op.cursor == '0' then return true end
  end
  return false
end

local function save_unless(finished, op)
  if finished then end_operation(op) else save_operation(op) end
end
