"""The snapshot format: Strands' envelope and state, and our own exact record inside that state."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, ValidationError

from tickover_schedules.definitions.fields import CASELESS, dotted, explain, quoted
from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.task import Value
from tickover_workers.node.flows.progress import Progress

SCOPE = "multiAgent"
SCHEMA_VERSION = "1.0"

Status = Annotated[Literal["pending", "executing", "completed", "failed", "interrupted"], CASELESS]


class Tokens(Value):
    """Usage, as Strands writes it."""

    input: int = Field(0, alias="inputTokens")
    output: int = Field(0, alias="outputTokens")


class TextBlock(Value):
    """Other blocks, such as reasoning and tool calls, are not part of a node's output."""

    text: str = ""


class Content(Value):
    """An agent's message."""

    content: list[TextBlock]


class NodeOutput(Value):
    """What a node returned: an agent's message, the results of a nested orchestrator, or an exception."""

    message: Content | str | None = None
    results: dict[str, "NodeResult"] = Field(default_factory=dict)


class NodeResult(Value):
    """One node's latest run."""

    result: NodeOutput
    status: Status = "completed"
    execution_time: float = 0
    accumulated_usage: Tokens = Tokens()


class SwarmContext(Value):
    """What a swarm's agents have shared, and the handoff that is pending."""

    shared_context: dict[str, dict[str, JsonValue]] | None = None
    handoff_node: str | None = None
    handoff_message: str | None = None


class ExactRecord(Value):
    """Every step's result, which places a run exactly, even in a loop or a nested flow."""

    version: Literal[1] = 1
    input: JsonValue
    nodes: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    progress: Progress


class SnapshotState(Value):
    """A run as Strands describes it, with our own record under `tickover`."""

    type: Annotated[str, CASELESS]
    status: Status
    current_task: str | list[dict[str, JsonValue]]
    next_nodes_to_execute: list[str]
    node_results: dict[str, NodeResult]
    completed_nodes: list[str] = Field(default_factory=list)
    failed_nodes: list[str] = Field(default_factory=list)
    interrupted_nodes: list[str] = Field(default_factory=list)
    execution_order: list[str] = Field(default_factory=list)
    node_history: list[str] = Field(default_factory=list)
    context: SwarmContext | None = None
    tickover: ExactRecord | None = None


class SnapshotData(Value):
    """The flow's name and the run's state."""

    orchestrator_id: str
    state: SnapshotState


class Snapshot(Value):
    """A whole snapshot file."""

    data: SnapshotData
    app_data: JsonValue = Field(default_factory=dict)


def read(document: object, flow: str) -> Snapshot:
    if not isinstance(document, dict):
        raise Invalid("This is not a snapshot, which is one JSON object with a `scope` and `data`.")
    for key, wanted in [("scope", SCOPE), ("schema_version", SCHEMA_VERSION)]:
        if key not in document:
            raise Invalid(f"This is not a snapshot: it has no `{key}`.")
        if document[key] != wanted:
            raise Refused(
                f"The snapshot's {key} is {quoted(document[key])}. Only {wanted!r} can be restored."
            )
    data = document.get("data")
    if isinstance(data, dict) and (owner := data.get("orchestrator_id", flow)) != flow:
        raise Refused(
            f"The snapshot's orchestrator_id is {quoted(owner)}, not {flow!r}. "
            "Restore it into the flow of that name."
        )
    try:
        return Snapshot.model_validate(document)
    except ValidationError as error:
        place, why = max(explain(error), key=lambda problem: len(problem[0]))
        keys = tuple(key for key in place if key != "Content")  # pydantic names the side of a union
        raise Invalid(f"The snapshot is damaged at {dotted(keys)}: {why}") from None
