"""The tools that an agent wrote, and the measurements of its calls."""

from typing import Literal

from pydantic import JsonValue

from tickover_store.model.task import Value

ToolOrigin = Literal["python", "text", "base"]


class ToolEntry(Value):
    """All that an attempt needs in order to offer a tool. The source is fetched when it is called."""

    name: str
    origin: ToolOrigin
    version: int
    loaded: bool
    order: int
    offer: str
    """JSON."""
    keys: tuple[str, ...]
    """The latest changes that it has had, so that repeating one does nothing."""


class ToolVersion(Value):
    """A written tool's definition as one change left it."""

    version: int
    time: int
    task: str | None = None
    definition: dict[str, JsonValue]


class StoredTool(Value):
    """A written tool with its current version."""

    entry: ToolEntry
    current: ToolVersion


class ToolChange(Value):
    """A new version of one tool, or its loading or unloading."""

    name: str
    loaded: bool
    follows: int | None
    """The version that it must still have: 0 for a new tool, None for any."""
    origin: ToolOrigin | None = None
    offer: str | None = None
    definition: str | None = None
    """JSON. Without it, only `loaded` changes."""


MESSAGE_CHARS = 4000
CallStatus = Literal["completed", "failed", "cancelled", "rejected"]


class CallRecord(Value):
    """The measurements of one tool call, without its contents."""

    name: str
    call_id: str
    status: CallStatus
    duration_ms: float
    input_chars: int
    output_chars: int = 0
    caller_tool_name: str | None = None
    error_type: str | None = None


class CallError(Value):
    """One distinct error, with the call that last had it."""

    call: CallRecord
    message: str
    occurrences: int
    time: int
    seq: int
