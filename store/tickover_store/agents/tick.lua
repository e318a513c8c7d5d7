-- Runs a level now, by hand, whether or not it has work. A tick that is under way is returned instead.
--include agents/lib/levels
local l = agent_policy(a.agent).levels[a.level]
if not l or not l.thinks then
  refuse('Refused', 'The ' .. a.level .. ' level of ' .. a.agent .. (l and ' has no `prompt`' or ' is turned off') ..
    ', so there is nothing to run. Change that under [agents.' .. a.agent .. '.' .. a.level .. '].')
end
check_room()
if a.level == 'minute' then release_held(a.agent) end
local t = start_tick(a.agent, a.level, now)
ring()
return everything(t.id)
