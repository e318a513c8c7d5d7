"""What a run has achieved. With the flow's definition and input, it decides all that happens next."""

from pydantic import Field, JsonValue

from tickover_store.model.task import TaskError, Usage, Value
from tickover_store.model.text import as_text
from tickover_workers.agent.brief import Ended


class Result(Value):
    """How one step ended. It has an error only if the flow goes on in spite of it."""

    output: JsonValue = None
    error: TaskError | None = None
    usage: Usage = Usage()
    seconds: float = 0

    def shown(self) -> dict[str, JsonValue]:
        """As users meet it, under the node's name in `nodes`."""
        return {"output": self.output} | ({"error": self.error.model_dump()} if self.error else {})


class Origin(Value):
    """Where Strands left off. It keeps only each node's latest result, so its steps cannot be replayed."""

    history: tuple[str, ...]
    results: dict[str, Result]
    next: tuple[str, ...]
    finished: bool
    shared: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    message: str | None = None


class Progress(Value):
    results: dict[str, Result] = Field(default_factory=dict)
    """By step name."""
    renewals: tuple[str, ...] = ()
    """The limits that ended the run, each granted afresh by a requeue."""
    origin: Origin | None = None
    inside: dict[str, "Progress"] = Field(default_factory=dict)
    """From a snapshot: how far each unfinished map and nested flow had come."""

    def allowance(self, limit: str, size: int) -> int:
        return size * (1 + self.renewals.count(limit))


def turn(output: JsonValue) -> Ended:
    """A step that called no ending, or that Strands ran, has a bare output."""
    if isinstance(output, dict) and output.keys() == Ended.model_fields.keys():
        return Ended.model_validate(output)
    return Ended(text="" if output is None else as_text(output))
