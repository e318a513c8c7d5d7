"""The part of the log that has left Redis: compressed JSON Lines files in a shared folder, listed in Redis."""

from tickover_store.archive.reading import backwards, read

__all__ = ["backwards", "read"]
