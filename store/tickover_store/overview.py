"""What folding the log would give, read from the state instead, so that a viewer can start at any point.

Each row says how many events it accounts for (`as_of`). A reader that follows the log skips those for that
row, so rows may be read at different moments, in batches that never hold Redis up for long.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tickover_store import deltas, journal
from tickover_store.batches import batched
from tickover_store.deltas import Delta
from tickover_store.entries import Entry, Letter
from tickover_store.store import Store, encode
from tickover_store.task import Kind, Level, Request, State, WaitingFor

BATCH = 500
_EXCERPT = 200
_ENTRIES = 200


class Head(NamedTuple):
    store: str
    id: str
    seq: int
    now: int


@dataclass(frozen=True, slots=True)
class AgentRow:
    name: str
    kind: str
    paused: bool = False
    tasks: int = 0
    """How many the store keeps."""
    as_of: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class TaskRow:
    """A task, with only the start of its texts."""

    id: str
    agent: str
    kind: Kind
    order: int
    """Of submission."""
    state: State
    level: Level | None = None
    parent: str | None = None
    step: str | None = None
    input: str = ""
    output: str = ""
    error: str = ""
    reason: str = ""
    waiting_for: WaitingFor | None = None
    request: Request | None = None
    due: int | None = None
    attempts: int = 0
    children: int = 0
    calls: int = 0
    tokens: int = 0
    nano_usd: int = 0
    # A script and the event that it logs may read the clock a millisecond apart.
    created: int = field(default=0, compare=False)
    finished: int | None = field(default=None, compare=False)
    as_of: int = field(default=0, compare=False)


class Tail(NamedTuple):
    """What one task has recorded past a reader's place, all as of one moment."""

    state: State | None
    round: int
    """Grows when the task starts over, and its journal and mail with it."""
    entries: list[Entry]
    more: bool
    letters: list[Letter]
    deltas: list[Delta]
    streaming: bool
    """False once its deltas have expired."""


def excerpt(value: object) -> str:
    """The start of a text, or of any other value as JSON, on one line."""
    if value is None:
        return ""
    return " ".join((value if isinstance(value, str) else encode(value))[:_EXCERPT].split())


def head(store: Store) -> Head:
    return Head(**store.run("overview_head"))


def agents(store: Store, names: Sequence[str]) -> Iterator[AgentRow]:
    for some in batched(names, BATCH):
        reply = store.run("overview_agents", names=some)
        for name, kind, paused, count in reply["rows"]:
            yield AgentRow(name, kind, paused, count, reply["as_of"])


def tasks(store: Store, ids: Sequence[str], *, asking: bool = False) -> Iterator[TaskRow]:
    """Those that exist. With `asking`, only those that wait for a person."""
    for some in batched(ids, BATCH):
        reply = store.run("overview_tasks", ids=some, asking=asking, bytes=(_EXCERPT + 1) * 4)
        yield from (_row(record, reply["as_of"]) for record in reply["rows"])


def newest(
    store: Store, most: int = 0, *, state: State | None = None, agent: str = "", parent: str = ""
) -> list[str]:
    """The ids of all tasks, or of those with one state, agent or parent. With `most`, only the latest."""
    keys = store.keys
    if state:
        index = keys.by_state(state)
    else:
        index = keys.by_agent(agent) if agent else keys.children(parent) if parent else keys.tasks
    with store.reaching():
        return list(store.redis.zrevrange(index, 0, most - 1))


def tail(store: Store, task: str, entries: int, letters: int, delta: str) -> Tail:
    """Past this many entries and letters, and this delta's id."""
    keys, pipeline = store.keys, store.redis.pipeline()
    pipeline.hmget(keys.task(task), "state", "round")
    pipeline.lrange(keys.journal(task), entries, entries + _ENTRIES - 1)
    pipeline.lrange(keys.mail(task), letters, -1)
    pipeline.xrange(keys.deltas(task), f"({delta}").exists(keys.deltas(task))
    with store.reaching():
        (state, restarts), lines, mail, pieces, streaming = pipeline.execute()
    return Tail(
        state=state,
        round=int(restarts or 0),
        entries=journal.parse(lines),
        more=len(lines) == _ENTRIES,
        letters=[Letter.model_validate_json(letter) for letter in mail],
        deltas=[deltas.parse(task, *piece) for piece in pieces],
        streaming=bool(streaming),
    )


def last_deltas(store: Store, after: Mapping[str, str], most: int) -> list[Delta]:
    """At most the last `most` that each task has written after the given id, oldest first."""
    pipeline = store.redis.pipeline(transaction=False)
    for task, place in after.items():
        pipeline.xrevrange(store.keys.deltas(task), "+", f"({place}", count=most)
    with store.reaching():
        found = pipeline.execute()
    return [deltas.parse(task, *one) for task, some in zip(after, found, strict=True) for one in some[::-1]]


def _row(record: dict[str, Any], as_of: int) -> TaskRow:
    def number(name: str) -> int:
        return int(record.get(name, 0))

    return TaskRow(
        id=record["id"],
        agent=record["agent"],
        kind=record["kind"],
        order=number("seq"),
        state=record["state"],
        level=record.get("level"),
        parent=record.get("parent"),
        step=record.get("step"),
        input=excerpt(record.get("input")),
        output=excerpt(record.get("output")),
        error=excerpt(json.loads(record["error"])["message"]) if "error" in record else "",
        reason=excerpt(record.get("reason")),
        waiting_for=record.get("waiting_for"),
        request=Request.model_validate_json(record["request"]) if "request" in record else None,
        due=number("due") or None,
        attempts=number("attempts"),
        children=number("children"),
        calls=number("calls"),
        tokens=number("input_tokens") + number("output_tokens"),
        nano_usd=number("nano_usd"),
        created=number("created"),
        finished=number("finished") or None,
        as_of=as_of,
    )
