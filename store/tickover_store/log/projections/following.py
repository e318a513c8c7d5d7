"""Moves a projection along the log, committing its cursor together with its writes."""

import glob
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from tickover_store.common.batches import batched
from tickover_store.log import events
from tickover_store.log.projections import NAMES, Command, Projection
from tickover_store.model.errors import Refused, TickoverError
from tickover_store.model.event import START
from tickover_store.model.task import new_id
from tickover_store.redis.store import Store

BATCH = 500
_CLEARING = f"{START} -1"
"""A cursor that says: a rebuild has begun, and what was written before has to go first."""


class Cursor(NamedTuple):
    """The last event that a projection has handled."""

    id: str
    seq: int

    @classmethod
    def parse(cls, text: str | None) -> "Cursor":
        event_id, seq = (text or f"{START} 0").split()
        return cls(event_id, max(int(seq), 0))


class BatchResult(NamedTuple):
    """Where a projection stands after one batch, and whether more events may wait."""

    cursor: Cursor
    more: bool


def cursors(store: Store) -> dict[str, Cursor]:
    with store.reaching():
        stored = store.redis.hgetall(store.keys.cursors)
    return {name: Cursor.parse(stored.get(name)) for name in (*NAMES, *stored)}


def cursor(store: Store, name: str) -> Cursor:
    with store.reaching():
        return Cursor.parse(store.redis.hget(store.keys.cursors, name))


def advance(store: Store, projection: Projection) -> BatchResult | None:
    """Handle one batch. None if another projector is doing so."""
    token = new_id()
    before = store.run("log/projections/lease_projection", name=projection.name, token=token)
    if before is None:
        return None
    try:
        return _advance(store, projection, token, before)
    except Exception:
        with suppress(TickoverError):  # hand the lease back: another projector may fare better
            _commit(store, projection, token, before, before, [])
        raise


def catch_up(store: Store, projection: Projection) -> None:
    """Bring a projection up to the present, so that a reader does not depend on a projector."""
    with store.reaching():
        target = int(store.redis.hget(store.keys.meta, "events") or 0)
    while True:
        with store.reaching():
            before = store.redis.hget(store.keys.cursors, projection.name) or ""
        if Cursor.parse(before).seq >= target:
            return
        # No lease: a rebuildable projection has no effect but its commit, and only one commit can win.
        step = _advance(store, projection, "", before)
        if step is None:
            time.sleep(0.01)
        elif not step.more and step.cursor == Cursor.parse(before):
            return


def rebuild(store: Store, projection: Projection) -> int:
    """Replay the whole log into a projection. Returns how many events that was."""
    if not projection.rebuildable:
        raise not_rebuildable(projection.name)
    store.run("agents/version")
    events.read(store, START, 1)  # fails, before anything is deleted, if the archive cannot be read
    with store.reaching():
        store.redis.hset(store.keys.cursors, projection.name, _CLEARING)
    catch_up(store, projection)
    return cursor(store, projection.name).seq


def not_rebuildable(name: str) -> Refused:
    return Refused(f"{name} acts outside Redis, so a rebuild would repeat what it did.")


def _advance(store: Store, projection: Projection, token: str, before: str) -> BatchResult | None:
    reached = Cursor.parse(before)
    if before == _CLEARING:
        _clear(store, projection, token)
        return BatchResult(reached, more=True)
    batch = events.read(store, reached.id, BATCH, projection.types)
    full = bool(batch) and batch[-1].seq - reached.seq >= BATCH
    if batch:
        reached = Cursor(batch[-1].id, batch[-1].seq)
    commands = projection.apply(store, batch) if batch else []
    committed = _commit(store, projection, token, before, f"{reached.id} {reached.seq}", commands)
    return BatchResult(reached, more=full) if committed else None


def _clear(store: Store, projection: Projection, token: str) -> None:
    keys = store.redis.scan_iter(glob.escape(store.keys.view(projection.name)) + ":*", count=1_000)
    with store.reaching():
        for some in batched(keys, BATCH):
            if not _commit(store, projection, token, _CLEARING, _CLEARING, [["UNLINK", *some]]):
                return
    _commit(store, projection, token, _CLEARING, f"{START} 0", [])


def _commit(
    store: Store, projection: Projection, token: str, before: str, after: str, commands: Iterable[Command]
) -> bool:
    words = [[str(word) for word in command] for command in commands]
    return bool(
        store.run(
            "log/projections/project",
            name=projection.name,
            token=token,
            before=before,
            after=after,
            commands=words,
        )
    )
