"""Finding the tasks that a bulk cancel or requeue is meant for. It reads in pages, and no task's text."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from tickover_store.model.selection import TaskFilter
from tickover_store.model.task import FINISHED, UNFINISHED, State
from tickover_store.model.times import to_ms
from tickover_store.redis.store import Store

_PAGE = 500


class _Candidate(NamedTuple):
    """The fields of a task by which it is chosen."""

    id: str
    seq: str
    state: State
    kind: str
    parent: str | None
    detached: str | None
    created: str
    finished: str | None
    error: str | None
    reason: str | None


def to_cancel(store: Store, wanted: TaskFilter) -> list[str]:
    """Oldest first. A tick holds signals that cancelling would drop, so ticks must be asked for by kind."""
    found = _matching(store, wanted, wanted.states or UNFINISHED)
    return [task.id for task in found if task.kind != "tick" or wanted.kind]


def unfinished(store: Store, agent: str) -> list[str]:
    return [task.id for task in _matching(store, TaskFilter(agent=agent), UNFINISHED)]


def to_requeue(store: Store, wanted: TaskFilter, *, fresh: bool = False) -> list[str]:
    """Oldest first, but a delegated task before the parent that will ask for its result.

    A flow resumes its own steps, and a parent has already been told of a delegated task that failed. One
    that starts over delegates anew.
    """
    found = _matching(store, wanted, wanted.states or ("failed",))
    chosen: dict[str, _Candidate] = {}
    delegated = []
    for task in found:
        if task.parent is None or task.detached:
            chosen[task.id] = task
        elif fresh:
            continue
        elif task.state == "cancelled" and (parent := chosen.get(task.parent)) and parent.kind != "flow":
            chosen[task.id] = task
            delegated.append(task.id)
    return list(dict.fromkeys([*reversed(delegated), *chosen]))


def _matching(store: Store, wanted: TaskFilter, states: tuple[State, ...]) -> list[_Candidate]:
    found = (task for task in _candidates(store, wanted.agent, states) if task.state in states)
    return sorted((task for task in found if _matches(task, wanted)), key=lambda task: int(task.seq))


def _candidates(store: Store, agent: str | None, states: tuple[State, ...]) -> Iterator[_Candidate]:
    after = 0
    while after is not None:
        page = store.run(
            "tasks/page_by_state", agent=agent, states=sorted({*states}), after=after, most=_PAGE
        )
        pipeline = store.redis.pipeline(transaction=False)
        for task_id in page["ids"]:
            pipeline.hmget(store.keys.task(task_id), _Candidate._fields)
        with store.reaching():
            rows = pipeline.execute()
        yield from (_Candidate(*row) for row in rows if row[0])
        after = page.get("through")


def _matches(task: _Candidate, wanted: TaskFilter) -> bool:
    time = int(task.finished or 0) if task.state in FINISHED else int(task.created)
    if (wanted.since and time < to_ms(wanted.since)) or (wanted.before and time >= to_ms(wanted.before)):
        return False
    if wanted.kind not in (None, task.kind):
        return False
    if wanted.error is None:
        return True
    error, words = json.loads(task.error or "{}"), wanted.error.strip().casefold()
    return (
        words == error.get("code") or words in f"{error.get('message', '')}\n{task.reason or ''}".casefold()
    )
