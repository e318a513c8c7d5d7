"""Token counts without a tokenizer."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

BYTES_PER_TOKEN = 4
_FRAMING = 4


def estimate(text: str) -> int:
    """Counting bytes keeps the estimate fair for scripts that take more than one token a character."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return -(-size // BYTES_PER_TOKEN)


def estimate_message(message: Mapping[str, Any]) -> int:
    calls = json.dumps(message["tool_calls"]) if "tool_calls" in message else ""
    return _FRAMING + sum(map(estimate, (message["content"], message.get("reasoning_content", ""), calls)))


def estimate_tools(tools: Iterable[Mapping[str, Any]]) -> int:
    return sum(estimate(json.dumps(tool)) for tool in tools)
