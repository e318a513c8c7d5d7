"""Waiting on the log and on several tasks' deltas at once."""

from collections.abc import Mapping

from tickover_store.events import BLOCK_SECONDS
from tickover_store.store import Store


def wait(store: Store, event: str, deltas: Mapping[str, str], seconds: float) -> None:
    """Block until there is an event after `event` or a delta after a task's id, or for a short while."""
    streams = {store.keys.log: event} | {store.keys.deltas(task): after for task, after in deltas.items()}
    with store.reaching():
        store.redis.xread(streams, count=1, block=max(1, round(min(seconds, BLOCK_SECONDS) * 1000)))
