-- Cancels what a removed agent leaves. Meanwhile it is listed without a policy, so none of its tasks starts.
--include tasks/lib/endings
local REMOVAL_STATES = {'running', 'queued', 'waiting', 'scheduled', 'failed'}
local REMOVED = 'Its agent was removed.'

local function cancel_for_removal(t, op)
  if t.state == 'failed' then
    if call('ZSCORE', K.set_aside, t.id) then tick_dropped(t) end
  elseif t.kind ~= 'flow' then -- a flow keeps the definition that it started with
    cancel(t, REMOVED, true)
    use_allowance(CHANGE)
    op.again = true
  end
end

-- A task may move to a state that was already gone through, so it ends only after a pass that cancels nothing.
function CONTINUE.removal(op)
  if find_policy(op.id) then return end_operation(op) end -- it is back
  while walk(op, K.by_agent(op.id, REMOVAL_STATES[op.state]), function(id)
    local t = find_task(id)
    if t.state == REMOVAL_STATES[op.state] then cancel_for_removal(t, op) end
  end) do
    op.state, op.after = op.state % #REMOVAL_STATES + 1, nil
    if op.state == 1 and not op.again then
      call('ZREM', K.agents, op.id)
      update_lane(op.id)
      return end_operation(op)
    end
    if op.state == 1 then op.again = nil end
  end
  save_operation(op)
end
