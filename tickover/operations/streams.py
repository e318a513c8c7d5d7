"""One task as it happens: its events, its descendants', and their replies piece by piece."""

import math
import time
from collections.abc import Iterator

from tickover.operations.events import Feed, id_before, through_outage
from tickover.operations.waiters import overdue
from tickover_store.log import events
from tickover_store.model.entries import Delta
from tickover_store.model.event import Event, canonical, position
from tickover_store.model.task import FINISHED, Task
from tickover_store.model.times import to_ms, to_time
from tickover_store.redis.store import Store
from tickover_store.tasks import deltas, records
from tickover_store.tasks.presence import Viewer

_END_OF_MILLISECOND = 10**17
_MARGIN_MS = 1000
_PAGE = 500


def stream(store: Store, task_id: str, after: str | None = None, timeout: float | None = None) -> Feed:
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    follower = _Follower(store, task_id, after, deadline)  # It refuses a bad id now, not at the first read.

    def feed() -> Feed:
        while True:
            yield from through_outage(follower.step)
            if follower.ended:
                return
            if time.monotonic() >= deadline:
                raise overdue(task_id, timeout)

    return feed()


def is_over(store: Store, task_id: str, after: str | None) -> bool:
    """Whether the task has finished, and its stream has nothing after this id."""
    return bool(records.get(store, task_id).finished and after and not any(stream(store, task_id, after)))


class _Follower:
    """Merges the log with the delta streams of the running tasks, in order of time.

    A delta's id is the place in the log and its own id together, so that a reader can resume after it.
    """

    def __init__(self, store: Store, root: str, after: str | None, deadline: float) -> None:
        self.ended = False
        self._store = store
        self._root = root
        self._deadline = deadline
        place, _, piece = (after or "0").partition("_")
        self._cursor = canonical(place)
        self._resume = canonical(piece) if piece else _after_ms(self._cursor)
        self._resuming = bool(after)
        self._family: dict[str, str] = {}
        """Each task's agent."""
        self._writing: dict[str, str] = {}
        """Each running task's last delta."""
        self._ended_ms = math.inf
        self._viewer = Viewer(store)

    def step(self) -> Iterator[Event]:
        if not self._family:
            self._begin()
        if self._ended_ms == math.inf:
            self._viewer.watch([self._root, *self._writing])
        # Read before the log is, so that no event which came before them can be missed.
        arrived = deltas.read(self._store, self._writing)
        batch = events.read(self._store, self._cursor, _PAGE)
        for event in batch:
            if event.task in self._family or self._is_birth(event):
                yield from self._pieces(deltas.read(self._store, self._writing), until=event.id)
                self._note(event)
                yield event
            self._cursor = event.id
            self.ended = self.ended or position(event.id)[0] > self._ended_ms + _MARGIN_MS
            if self.ended:
                return
        yield from self._pieces(arrived, until=self._cursor if len(batch) == _PAGE else None)
        if not batch and self._ended_ms < math.inf:
            self.ended = True
        elif not batch:
            events.wait(self._store, self._cursor, self._deadline - time.monotonic(), deltas=self._writing)

    def _begin(self) -> None:
        root = records.get(self._store, self._root)
        family = [root, *self._descendants(root)] if self._resuming else [root]
        if self._resuming:
            since = position(self._resume)[0] - _MARGIN_MS
            self._writing = {
                t.id: self._resume for t in family if not t.finished or to_ms(t.finished) >= since
            }
        self._cursor = max(self._cursor, id_before(root), key=position)
        self._ended_ms = to_ms(root.finished) if root.finished else math.inf
        self._family = {task.id: task.agent for task in family}

    def _descendants(self, parent: Task) -> Iterator[Task]:
        for child in records.find(self._store, parent=parent.id, limit=0):
            yield child
            yield from self._descendants(child)

    def _is_birth(self, event: Event) -> bool:
        return event.type == "task.submitted" and event.data.get("parent") in self._family

    def _note(self, event: Event) -> None:
        task, state = str(event.task), event.data.get("state") if event.type.startswith("task.") else None
        if task == self._root and state in FINISHED:
            # It may have been requeued since, and then this is not its end.
            now = records.get(self._store, task)
            self.ended = now.state == state and now.attempts == event.data.get("attempts", now.attempts)
        self._family.setdefault(task, event.agent or "")
        if state == "running":
            self._writing[task] = f"{position(event.id)[0] - 1}-0"
        elif state:
            self._writing.pop(task, None)

    def _pieces(self, found: list[Delta], until: str | None = None) -> Iterator[Event]:
        for delta in sorted(found, key=lambda delta: position(delta.id)):
            place = position(delta.id)
            if until and place[0] > position(until)[0]:
                return
            if delta.task in self._writing and place > position(self._writing[delta.task]):
                self._writing[delta.task] = delta.id
                yield Event(
                    id=f"{self._cursor}_{delta.id}",
                    time=to_time(place[0]),
                    type="model.delta",
                    version=1,
                    agent=self._family[delta.task],
                    task=delta.task,
                    data={"stream": delta.stream, "text": delta.text, "reasoning": delta.reasoning},
                    seq=0,
                )


def _after_ms(event_id: str) -> str:
    return f"{position(event_id)[0]}-{_END_OF_MILLISECOND}"
