"""The events that a flow's runner yields. Runners spell their fields in several ways."""

from collections.abc import Mapping

from pydantic import JsonValue

AGENT = ("agent", "agent_name")
TEXT = ("text", "content", "message")


def flattened(event: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Its fields, with those under `data` among them."""
    inner = event.get("data")
    return {**event, **inner} if isinstance(inner, dict) else dict(event)


def first(fields: Mapping[str, JsonValue], *keys: str) -> JsonValue:
    """The value of the first of these keys that has one."""
    return next((fields[key] for key in keys if fields.get(key) is not None), None)
