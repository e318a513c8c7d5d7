"""The event log and what follows it: projections, the outbox of deliveries, retention and the archive."""
