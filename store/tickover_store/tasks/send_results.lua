-- Writes Celery results. A full Redis would refuse plain commands, and hold up the trimming that empties it.
--runs on the broker
for key, value in pairs(a.results) do
  call('SET', key, value, 'EX', a.seconds)
  call('PUBLISH', key, value)
end
