"""Between tools as snapshots describe them and tools as the store keeps them."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field, JsonValue

from tickover_store.model.errors import Invalid
from tickover_store.model.task import Value
from tickover_store.model.text import encode
from tickover_store.model.tools import StoredTool, ToolChange, ToolEntry
from tickover_workers.child.toolsmith.snapshot import ROOT, PythonTool, TextTool, ToolSnapshot

Written = PythonTool | TextTool
Status = Literal["loaded", "unloaded", "missing", "unavailable"]


class ToolDeclaration(Value):
    """What the model is told of a tool."""

    description: str = ""
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    guidelines: tuple[str, ...] = ()
    snippet: str = ""
    execution_mode: str = "parallel"

    @classmethod
    def of(cls, entry: ToolEntry) -> "ToolDeclaration":
        return cls.model_validate_json(entry.offer)

    def text(self) -> str:
        advice = [f"- {line}" for line in self.guidelines if line != self.description]
        return "\n".join([self.description, *advice, *([f"Example: {self.snippet}"] if self.snippet else [])])


def definition(stored: StoredTool) -> Written:
    kind = PythonTool if stored.entry.origin == "python" else TextTool
    return kind.model_validate(stored.current.definition)


def modules(tool: Written) -> dict[str, str]:
    return {ROOT: tool.source, **(tool.files if isinstance(tool, PythonTool) else {})}


def change(tool: Written | str, *, loaded: bool, follows: int | None) -> ToolChange:
    """Stores a written tool, or the bare name of one that the host supplies."""
    if isinstance(tool, str):
        return ToolChange(
            name=tool, loaded=loaded, follows=follows, origin="base", offer="{}", definition="{}"
        )
    if isinstance(tool, PythonTool):
        _check_schema(tool)
    fields = tool.model_dump()
    return ToolChange(
        name=tool.name,
        loaded=loaded,
        follows=follows,
        origin="python" if isinstance(tool, PythonTool) else "text",
        offer=encode(ToolDeclaration.model_validate(fields).model_dump()),
        definition=encode(fields),
    )


def changes(snapshot: ToolSnapshot) -> list[ToolChange]:
    tools: list[Written | str] = [*snapshot.tools, *snapshot.text_tools, *snapshot.base_tools]
    unloaded = set(snapshot.unloaded_tools)
    return [change(tool, loaded=getattr(tool, "name", tool) not in unloaded, follows=None) for tool in tools]


def snapshot(kept: Sequence[StoredTool]) -> ToolSnapshot:
    written = [definition(stored) for stored in kept if stored.entry.origin != "base"]
    tools = tuple(tool for tool in written if isinstance(tool, PythonTool))
    return ToolSnapshot(
        format_version=2 if any(tool.files for tool in tools) else 1,
        tools=tools,
        text_tools=tuple(tool for tool in written if isinstance(tool, TextTool)),
        base_tools=tuple(stored.entry.name for stored in kept if stored.entry.origin == "base"),
        unloaded_tools=tuple(sorted(stored.entry.name for stored in kept if not stored.entry.loaded)),
    )


def status(entry: ToolEntry, *, supplied: bool) -> Status:
    """`supplied` says whether the host has a tool of that name, which always wins."""
    if entry.origin != "base" and supplied:
        return "unavailable"
    if not entry.loaded:
        return "unloaded"
    return "missing" if entry.origin == "base" and not supplied else "loaded"


def _check_schema(tool: PythonTool) -> None:
    """One broken schema would make the provider refuse every request of the agent."""
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError  # noqa: PLC0415 (40 ms)

    try:
        # Formats go unchecked, since a pattern need not be one that Python reads.
        Draft202012Validator.check_schema(tool.parameters, format_checker=FormatChecker(()))
    except SchemaError as error:
        raise Invalid(
            f"The parameters of {tool.name} are not a JSON Schema: {error.message[:200]}."
        ) from None
    if tool.parameters.get("type", "object") != "object":
        raise Invalid(f'The parameters of {tool.name} must be a schema of the type "object".')
