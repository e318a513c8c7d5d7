"""Noticing that Redis has lost a namespace, before an apply that nobody watches makes it anew.

An empty Redis cannot say that it once had data, so a file in the project's own folder does.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tickover.config.settings import DATA, Settings
from tickover.operations.connection import address
from tickover_store.agents import registry
from tickover_store.model.errors import StoreLost
from tickover_store.redis.store import Store


@contextmanager
def guarding(store: Store, settings: Settings) -> Iterator[None]:
    """Around such an apply. A folder that cannot be written goes without the guard."""
    marker = _marker(store, settings)
    if os.path.exists(marker) and registry.stored(store) is None:  # noqa: PTH110 (it never raises)
        raise StoreLost(
            f"Redis at {address(store)} has lost the data of the namespace {store.namespace}, so nothing was "
            "applied. Run `tickover restore FILE` or, to start again with nothing, `tickover apply`."
        )
    yield
    with suppress(OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.write_text(f"{address(store)} has held the namespace {store.namespace}.\n")


def _marker(store: Store, settings: Settings) -> Path:
    digest = hashlib.sha256(address(store).encode()).hexdigest()[:12]
    return settings.folder / DATA / "stores" / f"{store.namespace}-{digest}"
