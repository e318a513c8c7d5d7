-- Ends a task's wait for a person with their decision, or with its expiry.
--include tasks/lib/backlog

local function decide(t, letter)
  local request = get(t, 'request')
  letter.request = request and cjson.decode(request).id
  call('RPUSH', K.mail(t.id), cjson.encode(letter))
  emit('task.decided', t.agent, t.id, {decision = letter.type, text = letter.text, by = letter.by}, {request = request})
  queue_task(t)
end

local function waits_for_person(t)
  return t.waiting_for == 'approval' or t.waiting_for == 'answer'
end
