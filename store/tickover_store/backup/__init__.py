"""A namespace in one file, and back."""

from tickover_store.backup.layout import Header
from tickover_store.backup.restoring import restore
from tickover_store.backup.saving import save

__all__ = ["Header", "restore", "save"]
