-- Looks at the next tasks in the order of finishing, for those that are done and have their journals in Redis.
-- Takes:   after, through (the times between which they ended), most (to look at, besides any that ended with the last).
-- Changes: nothing.
-- Returns: {journals (each a task, when it ended and its journal's length), through (how far it looked)}.
local after, through = '(' .. integer_text(args.after), integer_text(args.through)
through = call('ZRANGE', K.finished, after, through, 'BYSCORE', 'LIMIT', args.most - 1, 1, 'WITHSCORES')[2] or through

local journals, rows = {}, call('ZRANGE', K.finished, after, through, 'BYSCORE', 'WITHSCORES')
for i = 1, #rows, 2 do
  local id = rows[i]
  local length = call('HGET', K.task(id), 'state') == 'done' and call('LLEN', K.journal(id)) or 0
  if length > 0 then journals[#journals + 1] = {id, tonumber(rows[i + 1]), length} end
end
return {journals = journals, through = tonumber(through)}
