-- Logs one event, under a task's lease if one is given.
--include tasks/lib/task
if a.token then leased_task() end
emit(a.type, a.agent, a.task, a.data)
