"""A flow's journal, read back. Its notes are also its public events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from tickover_store.model.entries import Entry, Note
from tickover_store.model.task import Task, Value, bare_output
from tickover_store.model.times import to_ms
from tickover_workers.node.flows.progress import Progress, StepResult


class _FlowStart(Value):
    """The data of a `flow_start` note."""

    attempt: int
    at: int


@dataclass
class FlowNotes:
    """What a flow's notes add up to: which steps have started, and how each ended."""

    saved: Progress
    results: dict[str, StepResult] = field(default_factory=dict)
    renewals: list[str] = field(default_factory=list)
    open: dict[str, str] = field(default_factory=dict)
    """The node of each step that has started and has no result."""
    attempt: int = 0
    """The task's attempt at the latest start. A higher one means that it was requeued or retried."""
    began: int = 0
    spent: str | None = None
    """The limit that ended the latest attempt."""

    @classmethod
    def read(cls, journal: Iterable[Entry], saved: Progress | None) -> "FlowNotes":
        flow_notes = cls(saved or Progress())
        for entry in journal:
            if isinstance(entry, Note):
                flow_notes.add(entry)
        return flow_notes

    def add(self, note: Note) -> None:
        data = note.data
        if note.name == "flow_start":
            start = _FlowStart.model_validate(data)
            self.attempt, self.began = start.attempt, start.at
            self.renew()
        elif note.name == "node_start":
            self.open[str(data["step"])] = str(data["node"])
        elif note.name == "node_done":
            self.open.pop(str(data["step"]), None)
            self.results[str(data["step"])] = StepResult.model_validate(data)
        elif note.name == "error":
            self.spent = str(data["limit"]) if data.get("limit") else None

    def renew(self) -> None:
        self.renewals += [self.spent] if self.spent else []
        self.spent = None

    def progress(self) -> Progress:
        results = self.saved.results | self.results
        return self.saved.model_copy(
            update={"results": results, "renewals": (*self.saved.renewals, *self.renewals)}
        )


def event(name: str, data: Mapping[str, JsonValue]) -> Note:
    return Note(name=name, event=name, data=dict(data))


def result_of(child: Task) -> StepResult:
    whole = child.output if child.kind == "flow" and isinstance(child.output, dict) else {}
    return StepResult(
        output=bare_output(child),
        error=child.error,
        failures=whole.get("failures"),
        usage=child.usage,
        seconds=seconds_of(child),
    )


def seconds_of(task: Task) -> float:
    return (task.finished - task.started).total_seconds() if task.started and task.finished else 0


def totals(task: Task, steps: int, now: int) -> dict[str, JsonValue]:
    """What `flow_done` says of the whole run."""
    seconds = (now - to_ms(task.started or task.created)) / 1000
    return {"steps": steps, "seconds": seconds, "usage": task.usage.model_dump()}
