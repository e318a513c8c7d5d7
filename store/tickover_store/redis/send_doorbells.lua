-- Sends the doorbells that another script returned, when the broker is a different Redis.
-- Takes:   doorbells, each {worker, task}.
-- Changes: the workers' Celery queues.
-- Returns: nothing.
--runs on the broker
--include redis/lib/doorbell
for _, doorbell in ipairs(args.doorbells) do send_doorbell(unpack(doorbell)) end
