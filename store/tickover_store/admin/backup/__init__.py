"""A namespace in one file, and back."""

from tickover_store.admin.backup.layout import BackupHeader
from tickover_store.admin.backup.restoring import restore
from tickover_store.admin.backup.saving import save

__all__ = ["BackupHeader", "restore", "save"]
