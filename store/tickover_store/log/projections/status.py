"""Totals since the log began, and when each agent was last active."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from tickover_store.log.projections import Command, Projection, following
from tickover_store.model.event import Event
from tickover_store.model.times import to_ms, to_time
from tickover_store.redis.store import Store


def _apply(store: Store, batch: list[Event]) -> Iterator[Command]:
    for kind, count in Counter(event.type for event in batch if "." in event.type).items():
        yield "HINCRBY", store.keys.view("status", "totals"), kind, count
    for agent, time in {event.agent: event.time for event in batch if event.type == "task.started"}.items():
        yield "HSET", store.keys.view("status", "active"), agent or "", to_ms(time)


STATUS = Projection("status", _apply)


def totals(store: Store) -> dict[str, int]:
    """How many events of each type there have been."""
    return {kind: int(count) for kind, count in sorted(_read(store, "totals").items())}


def last_active(store: Store) -> dict[str, datetime]:
    return {agent: to_time(ms) for agent, ms in _read(store, "active").items()}


def _read(store: Store, part: str) -> dict[str, str]:
    following.catch_up(store, STATUS)
    with store.reaching():
        return dict(store.redis.hgetall(store.keys.view("status", part)))
