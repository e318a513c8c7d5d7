"""The stop switch. While it is set no task is claimed and no probe looks, but new work is still accepted."""

import json
from collections.abc import Iterator

from tickover_store.model.problems import Problem
from tickover_store.model.switch import StopSwitch
from tickover_store.model.times import to_time
from tickover_store.redis.store import Store


def stop(store: Store, reason: str, *, at_once: bool = False) -> None:
    """Running tasks go back in line after the step in hand or, `at_once`, without finishing it."""
    while store.act("tasks/switch", stopped=True, reason=reason, at_once=at_once):
        pass


def start(store: Store) -> None:
    store.act("tasks/switch", stopped=False)


def read(store: Store) -> StopSwitch:
    with store.reaching():
        if not (found := store.redis.hget(store.keys.meta, "stopped")):
            return StopSwitch(stopped=False)
        running = store.redis.zcard(store.keys.leases)
    record = json.loads(found)
    return StopSwitch(**record | {"stopped": True, "since": to_time(record["since"]), "running": running})


def problems(store: Store) -> Iterator[Problem]:
    if (switch := read(store)).stopped:
        yield Problem(kind="stopped", text=f"{switch.explained()} To go on, run `tickover start`.")
