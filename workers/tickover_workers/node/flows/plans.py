"""What planning yields. A planner is a pure function: it walks a flow from its start, takes each result
that is already known, and stops at the steps that have none."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from tickover_workers.node.flows.progress import Progress, StepResult
from tickover_workers.node.flows.specs import FlowSpec
from tickover_workers.protocol.steps import StepOptions


@dataclass(frozen=True)
class PlanInput:
    """All that a planner may know."""

    workspace: str
    """The folder that is this run's own."""
    spec: FlowSpec
    input: JsonValue
    progress: Progress
    models: Mapping[str, str] = field(default_factory=dict)
    """The model name in each `[models.*]` table."""
    task: str = ""
    """The id of the task that is planned."""


@dataclass(frozen=True)
class Step:
    """A child task to run."""

    name: str
    """Unique within the run, and the same whenever it is planned."""
    node: str
    agent: str
    input: JsonValue
    spec: StepOptions | FlowSpec
    max_attempts: int | None = None


@dataclass(frozen=True)
class FlowFailure:
    """Why a run cannot go on."""

    code: str
    message: str
    node: str | None = None
    limit: str | None = None
    """The limit that a requeue is to renew."""


@dataclass(frozen=True)
class FinishedStep:
    """A step whose result the planner has used."""

    name: str
    node: str
    result: StepResult


@dataclass
class Plan:
    """With a `failure` the run fails. Else it is done once nothing is pending, with `output["output"]`."""

    finished: list[FinishedStep] = field(default_factory=list)
    pending: list[Step] = field(default_factory=list)
    output: dict[str, JsonValue] = field(default_factory=dict)
    failure: FlowFailure | None = None
    context: dict[str, JsonValue] = field(default_factory=dict)
    """A swarm's shared context and pending message."""

    def take(self, progress: Progress, name: str, node: str) -> StepResult | None:
        if result := progress.results.get(name):
            self.finished.append(FinishedStep(name, node, result))
        return result


def numbered(node: str, run: int) -> str:
    """The step name for a node's first, second... run."""
    return node if run == 1 else f"{node}#{run}"
