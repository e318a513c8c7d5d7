"""An MCP tool's result as text."""

import json
from contextlib import suppress

from mcp import types

from tickover_workers.child.tools.returns import as_json


def text_of(result: types.CallToolResult) -> str:
    """Its content and then its structured content, unless that only says the same again."""
    texts = [_block_text(block) for block in result.content]
    data = result.structured_content
    if data is not None and not (any(texts) and _repeats(data, texts)):
        texts.append(json.dumps(as_json(data), ensure_ascii=False))
    return "\n".join(texts)


def _repeats(data: object, texts: list[str]) -> bool:
    """A server should send the same as text too. The SDKs wrap a bare value, and send a list item by item."""
    forms = [data, data["result"]] if isinstance(data, dict) and list(data) == ["result"] else [data]
    values = list(map(_parsed, texts))
    return any(form in (texts, values, *texts, *values) for form in forms)


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource():
            return f"[binary resource {block.resource.uri}, not shown]"
        case types.ResourceLink():
            return f"[resource {block.name}: {block.uri}]"
        case _:
            return f"[{block.type} of type {block.mime_type}, not shown]"
