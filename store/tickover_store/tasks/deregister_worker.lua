-- A worker stops.
--include tasks/lib/workers
forget_worker(a.name)
ring()
