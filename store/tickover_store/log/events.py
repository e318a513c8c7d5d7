"""Reading the log, archive included, and adding to it."""

from collections.abc import Container, Iterator, Mapping

from tickover_store.log import archive
from tickover_store.model.event import START, Event, canonical, parse, position
from tickover_store.model.task import Lease
from tickover_store.model.text import encode
from tickover_store.redis.store import Store

_PAGE = 1_000

BLOCK_SECONDS = 2.0
"""The longest that one read may wait, well within the socket's timeout."""


def emit(
    store: Store,
    type: str,
    data: Mapping[str, object],
    *,
    agent: str | None = None,
    lease: Lease | None = None,
) -> None:
    """Log something that changes no state. With a lease it is fenced, and belongs to that task."""
    store.run("log/emit", type=type, data=encode(data), agent=agent, **(lease._asdict() if lease else {}))


def record_action(store: Store, type: str, data: Mapping[str, object]) -> None:
    """Log something that an operator did, and for which no script logs an event."""
    store.act("log/emit", type=type, data=encode(data))


def last_id(store: Store) -> str:
    with store.reaching():
        entries = store.redis.xrevrange(store.keys.log, count=1)
        return str(entries[0][0] if entries else store.redis.hget(store.keys.meta, "trimmed") or START)


def read(
    store: Store, after: str = START, limit: int = _PAGE, types: Container[str] | None = None
) -> list[Event]:
    """The next events, oldest first. There are fewer than `limit` at the end of the log or of the archive.

    With `types` it may leave out others, but never the last, which says how far it read.
    """
    start = position(after)
    # A full Redis refuses MULTI. In this order, a trim in between sends us to the archive.
    pipeline = store.redis.pipeline(transaction=False)
    pipeline.xrange(store.keys.log, f"({canonical(after)}", count=limit)
    pipeline.hget(store.keys.meta, "trimmed")
    with store.reaching():
        entries, trimmed = pipeline.execute()
    if trimmed and start < position(trimmed):
        return archive.read(store, after, limit)
    if types is not None:
        entries[:-1] = [entry for entry in entries[:-1] if entry[1]["type"] in types]
    return [parse(*entry) for entry in entries]


def scan(store: Store, after: str = START) -> Iterator[Event]:
    """Everything after an id, up to the present."""
    while page := read(store, after):
        yield from page
        after = page[-1].id


def wait(
    store: Store, after: str, seconds: float = BLOCK_SECONDS, *, deltas: Mapping[str, str] | None = None
) -> bool:
    """Block until there is an event after this id, or for a short while. Says which.

    `deltas` gives an id for each of some tasks, and a delta after that ends the wait too.
    """
    streams = {store.keys.log: after} | {store.keys.deltas(task): id for task, id in (deltas or {}).items()}
    block = max(1, round(min(seconds, BLOCK_SECONDS) * 1000))
    with store.reaching():
        return bool(store.redis.xread(streams, count=1, block=block))


def backwards(store: Store) -> Iterator[Event]:
    """Everything, newest first."""
    before = None
    while True:
        with store.reaching():
            entries = store.redis.xrevrange(store.keys.log, f"({before}" if before else "+", count=_PAGE)
        if not entries:
            break
        yield from (parse(*entry) for entry in entries)
        before = entries[-1][0]
    yield from archive.backwards(store, before)
