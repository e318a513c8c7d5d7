"""The operator's code in a flow: a node's function, or a whole runner."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import JsonValue

from tickover_store.model.task import Task, Value
from tickover_workers.protocol.base import Job, WorkerRequest


class FlowCode(Value):
    """Which code to run, and for which task."""

    reference: str
    task: Task
    round: int
    nodes: dict[str, dict[str, JsonValue]]
    secrets: tuple[str, ...]
    """The names of the variables that it is granted."""


class RunnerReport(Value):
    """What a runner's events added up to."""

    result: dict[str, JsonValue]
    steps: int
    error: str | None
    final: dict[str, JsonValue]


class FunctionJob(Value, Job[JsonValue]):
    """Call a node's function."""

    entry: ClassVar[str] = "tickover_workers.child.flows.entry:call_function"

    code: FlowCode


class FlowRunnerJob(Value, Job[RunnerReport]):
    """Run a flow's runner to its end, relaying its events."""

    entry: ClassVar[str] = "tickover_workers.child.flows.entry:run_runner"

    code: FlowCode


@dataclass(frozen=True)
class RelayEvent(WorkerRequest[None]):
    """Log one of a runner's events."""

    type: str
    data: dict[str, JsonValue]
