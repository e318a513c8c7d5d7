-- The brake on work that agents give themselves, with `add_task` or `delegate`. All that descends from one task that
-- came from outside, or from one tick, is a family. What that task adds itself is bounded by its turns, so only later
-- generations count, each task until an hour after it has ended. A family that reaches the limit may add no more.
--include tasks/lib/task
local COUNTS_MS = 3600000

local function lineage_of(t)
  return get(t, 'root'), tonumber(get(t, 'generation')) or 0
end

-- A flow's steps are the operator's design, so each heads a family, unless agents have handed the flow on and on.
local function lineage_for(parent, child)
  local root, generation = lineage_of(parent)
  if child.limit then return root or parent.id, generation + 1 end
  return generation > 1 and root or nil, generation
end

local function still_counted(family)
  for _, id in ipairs(call('SRANDMEMBER', family, 500)) do
    local t = fields(K.task(id), {'state', 'finished'})
    if not t.state or (tonumber(t.finished) or now) + COUNTS_MS < now then call('SREM', family, id) end
  end
  return call('SCARD', family)
end

local function check_brake(parent, child)
  local root, generation = lineage_for(parent, child)
  if not child.limit or generation < 2 then return end
  local family, braked = K.family(root), K.family(root, 'braked')
  if (tonumber(call('GET', braked)) or 0) < child.limit then -- a higher limit releases it
    if call('SCARD', family) < child.limit or still_counted(family) < child.limit then return end
    call('ZREMRANGEBYSCORE', K.braked, '-inf', now - COUNTS_MS)
    local first = call('ZADD', K.braked, now, parent.agent) == 1
    call('HSET', K.agent(parent.agent), 'braked', root)
    emit('agent.braked', parent.agent, parent.id, {root = root, limit = child.limit, first = first})
  end
  call('SET', braked, child.limit, 'PX', integer_text(math.max(call('PTTL', family), setting('keep'))))
  refuse('LimitExceeded', 'Tasks that began with ' .. root .. ' have added ' .. child.limit ..
    ' more, which is the limit (`max_offspring`). Add no more: do the work in this task, or say what is left to do.')
end

local function join_family(t, parent, child)
  local root, generation = lineage_for(parent, child)
  if generation > 0 then set(t, {root = root, generation = generation, detached = child.detached and 1 or nil}) end
  if not child.limit or generation < 2 then return end
  local family, ms = K.family(root), math.max((child.at or now) - now, 0) + setting('keep') + COUNTS_MS
  call('SADD', family, t.id)
  if call('PTTL', family) < ms then call('PEXPIRE', family, integer_text(ms)) end
end
