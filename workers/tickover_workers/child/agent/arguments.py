"""Reading the JSON that a model wrote."""

from pydantic import JsonValue
from pydantic_core import from_json

from tickover_store.model.errors import LimitExceeded
from tickover_store.model.limits import check_nesting
from tickover_workers.child.tools.tool import ToolError


def load(text: str) -> JsonValue:
    """Raises ValueError for what the journal could not hold, such as NaN or half a surrogate pair."""
    value: JsonValue = from_json(text, allow_inf_nan=False)
    try:
        check_nesting("JSON", value)
    except LimitExceeded as error:
        raise ValueError(str(error)) from None
    return value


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
