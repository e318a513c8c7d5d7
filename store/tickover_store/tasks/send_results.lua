-- Writes Celery results. A full Redis would refuse plain commands, and hold up the trimming that empties it.
-- Takes:   results (key to JSON), seconds.
-- Changes: those keys on the broker, and publishes each.
-- Returns: nothing.
--runs on the broker
for key, value in pairs(args.results) do
  call('SET', key, value, 'EX', args.seconds)
  call('PUBLISH', key, value)
end
