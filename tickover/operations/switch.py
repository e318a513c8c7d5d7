"""Stopping all work in a namespace, and starting it again."""

from tickover.operations.connection import on_behalf
from tickover_store.model import limits
from tickover_store.model.switch import StopSwitch
from tickover_store.redis.store import Store
from tickover_store.tasks import switch


def stop(store: Store, reason: str = "", *, now: bool = False, by: str | None = None) -> StopSwitch:
    """With `now`, running tasks do not finish the step in hand: their processes are killed."""
    limits.check_size("reason", reason, limits.KEY_BYTES)
    switch.stop(on_behalf(store, by), reason.strip(), at_once=now)
    return switch.read(store)


def start(store: Store, *, by: str | None = None) -> StopSwitch:
    switch.start(on_behalf(store, by))
    return switch.read(store)
