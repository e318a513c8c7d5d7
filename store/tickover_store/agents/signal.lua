-- Leaves a signal for the agent's next minute tick. The same key returns the first signal.
--include agents/lib/signals
if not agent_policy(a.agent).levels.minute then
  refuse('Refused', a.agent .. ' has its minute level turned off, so nothing would read the signal. ' ..
    'Enable the level, or submit a task.')
end
local key = a.key and K.signal_key(a.agent, a.key)
local first = key and call('GET', key)
if first then
  first = cjson.decode(first)
  if first.digest ~= redis.sha1hex(a.text) then
    refuse('Conflict', 'Conflict: the key ' .. cjson.encode(a.key) .. ' belongs to a signal with different text. ' ..
      'Send the same text, or use a new key.')
  end
  return {created = false, id = first.id}
end
check_inbox(a.agent)
check_room()

local signal = add_signal(a.agent, a.text, a.source, a.urgent)
if key then call('SET', key, cjson.encode({id = signal.id, digest = redis.sha1hex(a.text)}), 'PX', setting('keep')) end
ring()
return {created = true, id = signal.id}
