"""The `spec` of a task of kind "flow": a whole flow, or one part of a flow that is not an agent's."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from tickover_schedules.definitions.flows import Flow, needed_by, parse
from tickover_store.model.task import Value
from tickover_workers.node.flows.progress import Progress


class FunctionPart(Value):
    """Calls the operator's function."""

    type: Literal["function"] = "function"
    reference: str
    env: tuple[str, ...] = ()
    memory_limit: int | None = None


class QuestionPart(Value):
    """Asks a person."""

    type: Literal["question"] = "question"
    text: str
    verdict: bool = False
    """It takes `approve` or `reject`, not `answer`."""


class MapPart(Value):
    """Runs one node for each item of the task's input."""

    type: Literal["map"] = "map"
    node: str
    flow_input: JsonValue


class FlowSpec(Value):
    """What a flow's task was given besides its input. It is stored with the task."""

    flow: str
    flows: dict[str, JsonValue] = Field(default_factory=dict)
    """Definitions as they were when the run was submitted. Only those in use are parsed."""
    part: Annotated[FunctionPart | QuestionPart | MapPart, Field(discriminator="type")] | None = None
    nodes: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    """The outputs that it gets from the enclosing graph."""
    timeout: float | None = None
    retry: bool = False
    """Its node has a `max_attempts`, so a failure is tried again."""
    saved: Progress | None = None
    """What a snapshot had achieved."""
    app_data: JsonValue = Field(default_factory=dict)
    """That snapshot's, kept for the next one."""

    def definition(self) -> Flow:
        return parse(self.flows[self.flow])

    def needed_by(self, name: str) -> dict[str, JsonValue]:
        """The definitions of a flow and of all that it contains."""
        return {each: self.flows[each] for each in needed_by(name, lambda each: parse(self.flows[each]))}
