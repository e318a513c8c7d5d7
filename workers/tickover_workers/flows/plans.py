"""What planning yields. A planner is a pure function: it walks a flow from its start, takes each result
that is already known, and stops at the steps that have none."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from tickover_workers.agent.brief import Brief
from tickover_workers.flows.progress import Progress, Result
from tickover_workers.flows.specs import Spec


@dataclass(frozen=True)
class Situation:
    """All that a planner may know."""

    workspace: str
    """The folder that is this run's own."""
    spec: Spec
    input: JsonValue
    progress: Progress
    models: Mapping[str, str] = field(default_factory=dict)
    """The model name in each `[models.*]` table."""


@dataclass(frozen=True)
class Step:
    """A child task to run."""

    name: str
    """Unique within the run, and the same whenever it is planned."""
    node: str
    agent: str
    input: JsonValue
    spec: Brief | Spec
    max_attempts: int | None = None


@dataclass(frozen=True)
class Halt:
    code: str
    message: str
    node: str | None = None
    limit: str | None = None
    """The limit that a requeue is to renew."""


@dataclass(frozen=True)
class Finished:
    name: str
    node: str
    result: Result


@dataclass
class Plan:
    """The run is over when nothing is wanted: it failed with `halt`, or else is done with `output`."""

    finished: list[Finished] = field(default_factory=list)
    wanted: list[Step] = field(default_factory=list)
    output: dict[str, JsonValue] = field(default_factory=dict)
    halt: Halt | None = None
    context: dict[str, JsonValue] = field(default_factory=dict)
    """A swarm's shared context and pending message."""

    def take(self, progress: Progress, name: str, node: str) -> Result | None:
        if result := progress.results.get(name):
            self.finished.append(Finished(name, node, result))
        return result


def numbered(node: str, run: int) -> str:
    """The step name for a node's first, second... run."""
    return node if run == 1 else f"{node}#{run}"
