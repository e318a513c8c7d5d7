-- Where one level of an agent stands, at one instant.
return {record = fields(K.agent(a.agent), {a.level .. ':calendar', a.level .. ':from', a.level .. ':reason'}),
  due = tonumber(call('ZSCORE', K.due(a.driver), a.agent .. ' ' .. a.level)), mark = setting('mark:' .. a.driver)}
