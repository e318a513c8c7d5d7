"""How a flow words a step for an agent or a person."""

from collections.abc import Iterable, Mapping

from pydantic import JsonValue

from tickover_store.model.text import as_text

Part = tuple[str, JsonValue]
"""A heading, and what goes under it."""


def compose(lead: str, parts: Iterable[Part]) -> str:
    sections = (f"## {heading}\n{as_text(value)}" for heading, value in parts)
    return "\n\n".join(text for text in (lead.strip(), *sections) if text)


def outputs(nodes: Mapping[str, Mapping[str, JsonValue]]) -> list[Part]:
    return [
        (f"Failure of {name}", node["error"]) if "error" in node else (f"Output of {name}", node["output"])
        for name, node in nodes.items()
    ]
