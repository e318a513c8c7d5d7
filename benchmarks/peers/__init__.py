"""Tickover beside DBOS, Temporal and plain Celery. `make bench` runs it."""
