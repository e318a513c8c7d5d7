-- A worker stops.
--include workers
forget_worker(a.name)
ring()
