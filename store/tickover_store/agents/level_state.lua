-- Reads where one level of an agent stands, at one instant.
-- Takes:   agent, level, driver.
-- Changes: nothing.
-- Returns: {record, due, mark}.
return {record = fields(K.agent(args.agent), {args.level .. ':calendar', args.level .. ':from', args.level .. ':reason'}),
  due = tonumber(call('ZSCORE', K.due(args.driver), args.agent .. ' ' .. args.level)), mark = setting('mark:' .. args.driver)}
