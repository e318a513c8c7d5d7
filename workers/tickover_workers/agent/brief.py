"""What a flow may ask of one of its steps, through the child task's `spec`."""

from pydantic import Field, JsonValue

from tickover_store.entries import Message
from tickover_store.task import Value


class Finisher(Value):
    """A tool that does nothing but end the task, once the other calls of its turn have returned.

    Arguments that miss `parameters` go back to the model as an error. The first call that fits wins.
    """

    name: str
    description: str
    parameters: dict[str, JsonValue]


class Finished(Value):
    """The output of a task that called a finisher. One that did not has its final text, as usual."""

    tool: str
    arguments: dict[str, JsonValue]
    text: str = ""
    """What the model said in the same turn."""


class Brief(Value):
    """Every field is optional, and unknown keys in a spec are skipped."""

    instructions: str = ""
    """Added to the system prompt."""
    conversation: tuple[Message, ...] = ()
    """Earlier turns, placed between the system prompt and the input."""
    finishers: tuple[Finisher, ...] = ()
    output_schema: dict[str, JsonValue] | None = None
    """The output is the final text parsed as JSON. The model is asked again, up to `max_turns`, until it fits."""
    model: str | None = None
    fallback: str | None = None
    """Names of `[models.*]` tables. This fallback takes the place of the model's own."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Sent to the first model, over its own `params`."""
    fallback_params: dict[str, JsonValue] = Field(default_factory=dict)
    tools: tuple[str, ...] | None = None
    """In place of the agent's `tools`."""
    deny: tuple[str, ...] = ()
    """Tool names or sources (`shell`, `mcp:github`) to leave out."""
    approve: tuple[str, ...] = ()
    """Tool names or sources that need approval, besides the agent's own."""
    unattended: bool = False
    """Nobody is asked: a call that needs approval gets an error."""
    workspace: str | None = None
    timeout: float | None = None
    """Seconds per attempt."""
