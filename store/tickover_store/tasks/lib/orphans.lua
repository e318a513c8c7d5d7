-- A finished task is kept for as long as its parent is. Once the parent has expired, it is due by its own time again.
--include tasks/lib/bulk
--include tasks/lib/task

function CONTINUE.orphans(op)
  local finished = walk(op, K.children(op.id), function(child)
    local ended = get({id = child}, 'finished')
    if ended then call('ZADD', K.finished, 'XX', ended, child) end
  end)
  if finished then call('UNLINK', K.children(op.id)) end
  save_unless(finished, op)
end
