"""The log on disk: compressed JSON Lines files in a shared folder, which Redis lists."""

from tickover_store.log.archive.reading import backwards, read

__all__ = ["backwards", "read"]
