"""The folders in which a procedure's agents work. Each lasts as long as its run's task."""

import hashlib
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from tickover_store.redis.store import Store
from tickover_store.tasks import records

_ROOT = ".tickover/workspaces/.flows"
_SWEPT_AT_ONCE = 20


def of_run(namespace: str, task: str, round: int) -> str:
    """A run that starts over is in a new round, and so finds none of its earlier files."""
    return f"{_ROOT}/{namespace}/{task}.{round}"


def of_session(run: str, key: str) -> str:
    """A key is any text, and two that look alike on some file system must still be kept apart."""
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:8]
    return f"{run}/{re.sub(r'[^A-Za-z0-9_-]', '_', key)[:40]}-{digest}"


def sweep(store: Store, folder: Path, keep: float) -> None:
    """Delete those of expired runs. A young one is spared: its task may yet come back from a backup."""
    old, cutoff = [], time.time() - keep
    for path in (folder / _ROOT / store.namespace).glob("*.*"):
        with suppress(OSError):  # another worker is sweeping too
            if path.lstat().st_mtime < cutoff:
                old.append(path)
    living = {task.id for task in records.load(store, {path.stem for path in old})}
    left = _SWEPT_AT_ONCE
    for path in old:
        if left and path.stem not in living:
            shutil.rmtree(path, ignore_errors=True)
            left -= not path.exists()
