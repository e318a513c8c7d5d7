-- Reads the next tasks that are in any of these states, at one instant, so that none slips between two indexes.
-- Takes:   agent (or none for all), states, after (a place in the order of submission), most.
-- Changes: nothing.
-- Returns: {ids, through (the last place that it has covered, or nothing at the end)}.
local pages, through = {}, nil
for i, state in ipairs(args.states) do
  local index = args.agent and K.by_agent(args.agent, state) or K.by_state(state)
  pages[i] = call('ZRANGE', index, '(' .. integer_text(args.after), '+inf', 'BYSCORE', 'LIMIT', 0, args.most, 'WITHSCORES')
  if #pages[i] == 2 * args.most then through = math.min(through or math.huge, tonumber(pages[i][#pages[i]])) end
end
local ids = {}
for _, page in ipairs(pages) do
  for i = 1, #page, 2 do
    if tonumber(page[i + 1]) <= (through or math.huge) then ids[#ids + 1] = page[i] end
  end
end
return {ids = ids, through = through}
