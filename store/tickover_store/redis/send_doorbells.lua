-- Sends what another script rang, when the broker is a different Redis.
--runs on the broker
--include redis/lib/doorbell
for _, ring in ipairs(a.rings) do doorbell(unpack(ring)) end
