"""What a flow may ask of one of its steps, through the child task's `spec`."""

from pydantic import Field, JsonValue

from tickover_store.model.entries import Message
from tickover_store.model.task import Value


class Ending(Value):
    """A tool that does nothing but end the task, once the other calls of its turn have returned.

    Arguments that miss `parameters` go back to the model as an error. The first call that fits wins.
    """

    name: str
    description: str
    parameters: dict[str, JsonValue]


class Ended(Value):
    """The output of a task that called an ending. One that only spoke has its text as its output."""

    text: str = ""
    tool: str | None = None
    arguments: dict[str, JsonValue] | None = None


class Brief(Value):
    """Every field is optional, and unknown keys in a spec are skipped."""

    instructions: str = ""
    """Added to the system prompt."""
    history: tuple[Message, ...] = ()
    """Earlier turns, placed between the system prompt and the input."""
    endings: tuple[Ending, ...] = ()
    output_schema: dict[str, JsonValue] | None = None
    """The output is the final text parsed as JSON. The model is asked again until it fits."""
    model: str | None = None
    fallback: str | None = None
    """Names of `[models.*]` tables. This fallback takes the place of the model's own."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """Sent to the first model, over its own `params`."""
    fallback_params: dict[str, JsonValue] = Field(default_factory=dict)
    tools: tuple[str, ...] | None = None
    """In place of the agent's `tools`."""
    read_only: bool = False
    """Keep only the built-in tools that change nothing."""
    approve: tuple[str, ...] = ()
    """Tool names or sources (`shell`, `mcp:github`) that need approval, besides the agent's own."""
    unattended: bool = False
    """Nobody is asked: there is no `ask_human`, and a call that needs approval gets an error."""
    workspace: str | None = None
    """In place of the agent's `workspace`, and read the same way."""
    timeout: float | None = None
    """Seconds per attempt."""
