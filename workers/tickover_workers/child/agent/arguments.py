"""Reading the JSON that a model wrote."""

from pydantic import JsonValue

from tickover_workers.child.tools.strict_json import load
from tickover_workers.child.tools.tool import ToolError


def parse(arguments: str) -> dict[str, JsonValue]:
    """A tool call's arguments. Endpoints send nothing for none, and some encode the object twice."""
    try:
        value = load(arguments.strip() or "{}")
        value = load(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ToolError(
            f"The tool did not run, because its arguments are not valid JSON ({error}). "
            f"Call it again with one JSON object. You sent: {arguments[:200]}"
        ) from None
    if not isinstance(value, dict | None):
        raise ToolError("The tool did not run, because its arguments are not a JSON object. Call it again.")
    return value or {}
