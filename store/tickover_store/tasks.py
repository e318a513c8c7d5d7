"""Submitting, finding, cancelling and requeueing tasks."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from pydantic import JsonValue

from tickover_store import limits
from tickover_store.errors import Invalid, NotFound
from tickover_store.records import load, pairs, to_task
from tickover_store.store import Store, encode
from tickover_store.task import Kind, State, Task
from tickover_store.times import to_ms

_PAGE = 500


class Submission(NamedTuple):
    task: Task
    created: bool
    """False if the key had been used, and this is the first task."""


def new_id() -> str:
    return os.urandom(8).hex()


def encode_input(value: JsonValue) -> str:
    if isinstance(value, str):
        limits.check_size("task's text", value, limits.TASK_BYTES)
        return encode(value)
    limits.check_nesting("task's input", value)
    try:
        encoded = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise Invalid(f"The task's input is not JSON: {error}.") from None
    limits.check_size("task's input", encoded, limits.TASK_BYTES)
    return encoded


def encode_start(at: datetime) -> int:
    if at.tzinfo is None:
        raise Invalid("The start time has no time zone. Give one, such as UTC.")
    if (ms := to_ms(at)) > limits.LAST_MS:
        raise Invalid("The start time is past the year 9999 in UTC. Give an earlier one.")
    return ms


def check_key(key: str | None) -> None:
    if key == "":
        raise Invalid("The key is empty. Give one that names this piece of work, or leave it out.")
    limits.check_size("key", key or "", limits.KEY_BYTES)


def submit(
    store: Store,
    agent: str,
    input: JsonValue,
    *,
    key: str | None = None,
    at: datetime | None = None,
    next_tick: bool = False,
    priority: int = 0,
    spec: dict[str, JsonValue] | None = None,
    output: JsonValue = None,
) -> Submission:
    """Give an agent text, or a flow text or an object.

    `spec` and `output` restore a flow: the first is added to its frozen definition, and the second
    makes it done from the start.
    """
    if input is None or (isinstance(input, str) and not input.strip()):
        raise Invalid("The task has no text. Say what the agent should do.")
    if at and next_tick:
        raise Invalid("A task starts either at a time or at the next tick. Choose one.")
    if abs(priority) > limits.PRIORITY:
        raise Invalid(f"The priority must lie between -{limits.PRIORITY:,} and {limits.PRIORITY:,}.")
    check_key(key)
    encoded = encode_input(input)
    reply = store.run(
        "submit",
        id=new_id(),
        agent=agent,
        input=encoded,
        digest=hashlib.sha256(json.dumps(input, sort_keys=True).encode()).hexdigest()[:32],
        key=key,
        at=at and encode_start(at),
        next_tick=next_tick,
        priority=priority,
        spec=encode(spec) if spec else None,
        output=None if output is None else encode(output),
    )
    return Submission(to_task(pairs(reply["task"])), reply["created"])


def get(store: Store, task_id: str) -> Task:
    for task in load(store, [task_id]):
        return task
    raise NotFound(
        f"No task has the id {encode(task_id)}. "
        "`tickover tasks` lists them; a finished one expires after `keep`."
    )


def spec(store: Store, task_id: str) -> JsonValue:
    """What the task's executor was given besides its input."""
    with store.reaching():
        value: JsonValue = json.loads(store.redis.hget(store.keys.task(task_id), "spec") or "null")
    return value


def steps(store: Store, parent: str, names: Sequence[str] | None = None) -> dict[str, Task]:
    """A task's children by step name: all of them, or those of `names` that exist."""
    key = store.keys.steps(parent)
    with store.reaching():
        ids = store.redis.hvals(key) if names is None else names and store.redis.hmget(key, names)
    return {task.step: task for task in load(store, filter(None, ids)) if task.step is not None}


def find(
    store: Store,
    *,
    agent: str | None = None,
    state: State | None = None,
    kind: Kind | None = None,
    parent: str | None = None,
    limit: int = 50,
) -> list[Task]:
    """Newest first. A limit of 0 is all."""
    if limit < 0:
        raise Invalid("The limit is negative. Give a number of tasks, or 0 for all.")
    keys = store.keys
    if parent:
        index = keys.children(parent)
    elif agent:
        index = keys.by_agent(agent, state) if state else keys.by_agent(agent)
    else:
        index = keys.by_state(state) if state else keys.tasks
    found = (
        task
        for task in _newest_first(store, index, min(limit or _PAGE, _PAGE))
        if agent in (None, task.agent) and state in (None, task.state) and kind in (None, task.kind)
    )
    return list(islice(found, min(limit, sys.maxsize) or None))


def _newest_first(store: Store, index: str, page: int) -> Iterator[Task]:
    below = "+inf"
    while True:
        with store.reaching():
            rows = store.redis.zrevrangebyscore(index, below, "-inf", 0, page, withscores=True)
        yield from load(store, (task_id for task_id, _ in rows))
        if len(rows) < page:
            return
        below, page = f"({rows[-1][1]}", _PAGE


def cancel(store: Store, task_id: str, message: str = "Cancelled on request.") -> Task:
    return to_task(pairs(store.run("cancel", task=task_id, message=message)))


def requeue(store: Store, task_id: str, *, fresh: bool = False) -> Task:
    """Resume a failed or cancelled task from its journal, or with `fresh` start it over."""
    return to_task(pairs(store.run("requeue", id=task_id, fresh=fresh, request=new_id())))
