"""Agents and tasks, as a fold of the log and the token streams. Nothing here reads the store or a clock.

The board holds a window of the tasks. What is in it depends on their state and on what the person has asked
for, never on when the view was opened, so a late viewer holds what an early one does.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tickover_store.model.entries import Delta
from tickover_store.model.event import START, Event
from tickover_store.model.overview import AgentRow, TaskRow, excerpt
from tickover_store.model.task import FINISHED, Request
from tickover_store.model.times import to_ms

RECENT = 500
WORDS = 160

_HELD = "held for the next minute tick"


class Branch(NamedTuple):
    """The tasks of one agent, or the children of one task."""

    agent: str = ""
    parent: str = ""


class StreamedText(NamedTuple):
    """The end of what a running task wrote last."""

    delta: str = START
    stream: str = ""
    text: str = ""
    reasoning: str = ""


def is_active(task: TaskRow) -> bool:
    return task.state == "running" or task.request is not None


class Board:
    """The agents and tasks that the view holds, kept up to date by folding events."""

    def __init__(self, recent: int = RECENT) -> None:
        self.recent = recent
        self.agents: dict[str, AgentRow] = {}
        self.tasks: dict[str, TaskRow] = {}
        self.words: dict[str, StreamedText] = {}

    def apply(self, event: Event) -> None:
        """An event that a row already accounts for leaves that row alone, so repeats are harmless."""
        if event.type == "task.submitted":
            self._submitted(event)
        elif event.type == "task.expired":
            self.tasks.pop(event.task or "", None)
            self._count(event, -1)
        elif event.type == "model.replied":
            self._charge(event)
        elif moves_a_task(event):
            if event.data.get("fresh"):  # its token stream went with its conversation
                self.words.pop(event.task or "", None)
            self._move(event)
        elif event.type.startswith("agent.") and event.agent:
            self._enrol(event, event.agent)

    def write(self, delta: Delta) -> None:
        words = self.words.get(delta.task)
        if words is None or words.stream != delta.stream:
            words = StreamedText(stream=delta.stream)
        text, reasoning = words.text + delta.text, words.reasoning + delta.reasoning
        self.words[delta.task] = StreamedText(delta.id, delta.stream, text[-WORDS:], reasoning[-WORDS:])

    def lineage(self, task: TaskRow) -> Iterator[TaskRow]:
        """The task, then its parent, and so on."""
        found: TaskRow | None = task
        while found:
            yield found
            found = self.tasks.get(found.parent or "")

    def newest(self) -> list[TaskRow]:
        return sorted(self.tasks.values(), key=lambda task: -task.order)

    def inbox(self) -> list[TaskRow]:
        """The tasks that wait for a person, oldest first."""
        return sorted((task for task in self.tasks.values() if task.request), key=lambda task: task.order)

    def trim(self, depths: dict[Branch, int], pinned: Iterable[str]) -> None:
        """Keep the recent, the active, the pinned, each branch to its depth, and their parents."""
        seen: Counter[Branch] = Counter()
        kept: dict[str, TaskRow] = {}
        wanted = set(pinned)
        for place, task in enumerate(self.newest()):
            branches = (Branch(agent=task.agent), Branch(parent=task.parent or "")) if depths else ()
            seen.update(branches)
            paged = any(seen[branch] <= depths.get(branch, 0) for branch in branches)
            if place < self.recent or paged or is_active(task) or task.id in wanted:
                kept.update((each.id, each) for each in self.lineage(task))
        self.tasks = kept
        self.words = {id: w for id, w in self.words.items() if id in kept and kept[id].state == "running"}

    def _unseen(self, task_id: str | None, event: Event) -> TaskRow | None:
        task = self.tasks.get(task_id or "")
        return task if task and task.as_of < event.seq else None

    def _change(self, task: TaskRow, event: Event, **changes: Any) -> None:
        self.tasks[task.id] = replace(task, as_of=event.seq, **changes)

    def _count(self, event: Event, by: int) -> None:
        agent = self.agents.get(event.agent or "")
        if agent and agent.as_of < event.seq:
            self.agents[agent.name] = replace(agent, tasks=agent.tasks + by, as_of=event.seq)

    def _submitted(self, event: Event) -> None:
        data, task_id = event.data, event.task or ""
        self._count(event, 1)
        if parent := self._unseen(data.get("parent"), event):
            self._change(parent, event, children=parent.children + 1)
        if task_id not in self.tasks:
            self.tasks[task_id] = TaskRow(
                id=task_id,
                agent=event.agent or "",
                kind=data["kind"],
                order=data["order"],
                state=data["state"],
                level=data.get("level"),
                parent=data.get("parent"),
                step=data.get("step"),
                input=excerpt(data.get("input")),
                reason=_HELD if data["state"] == "scheduled" and not data.get("due") else "",
                due=data.get("due"),
                created=to_ms(event.time),
                as_of=event.seq,
            )

    def _move(self, event: Event) -> None:
        if not (task := self._unseen(event.task, event)):
            return
        data, state = event.data, event.data["state"]
        held, ended = data if state in ("scheduled", "waiting") else {}, data if state in FINISHED else {}
        self._change(
            task,
            event,
            state=state,
            attempts=data.get("attempt", task.attempts),
            reason=excerpt(held.get("reason")),
            due=held.get("due"),
            waiting_for=held.get("waiting_for"),
            request=Request.model_validate(held["request"]) if held.get("request") else None,
            output=excerpt(ended.get("output")),
            error=excerpt((ended.get("error") or {}).get("message")),
            finished=to_ms(event.time) if ended else None,
        )

    def _charge(self, event: Event) -> None:
        """As in the store, a flow counts what its steps use, and so does the task that started the flow."""
        task, data, counts = self.tasks.get(event.task or ""), event.data, True
        for owner in list(self.lineage(task)) if task else ():
            if not counts and owner.kind != "flow":
                return
            counts = owner.kind == "flow"
            if owner.as_of < event.seq:
                tokens = owner.tokens + data["input_tokens"] + data["output_tokens"]
                nano_usd = owner.nano_usd + data["nano_usd"]
                self._change(owner, event, calls=owner.calls + 1, tokens=tokens, nano_usd=nano_usd)

    def _enrol(self, event: Event, name: str) -> None:
        agent = self.agents.get(name)
        if agent and agent.as_of >= event.seq:
            return
        if event.type == "agent.removed":
            self.agents.pop(name, None)
        elif event.type in ("agent.added", "agent.changed"):
            kind = event.data["kind"]
            self.agents[name] = replace(agent or AgentRow(name, kind), kind=kind, as_of=event.seq)
        elif agent and event.type in ("agent.paused", "agent.resumed"):
            self.agents[name] = replace(agent, paused=event.type == "agent.paused", as_of=event.seq)


def moves_a_task(event: Event) -> bool:
    return event.type.startswith("task.") and "state" in event.data
