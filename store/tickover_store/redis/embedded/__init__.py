"""A durable Redis of our own, for those who have none: one per data folder, up for as long as it is used."""

from tickover_store.redis.embedded.holding import full_disk, hold, release, trouble
from tickover_store.redis.embedded.program import find_server

__all__ = ["find_server", "full_disk", "hold", "release", "trouble"]
