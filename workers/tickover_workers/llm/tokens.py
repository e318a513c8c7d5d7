"""Token counts without a tokenizer."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tickover_store.model.text import size

BYTES_PER_TOKEN = 4


def estimate(text: str, bytes_per_token: int = BYTES_PER_TOKEN) -> int:
    """Counting bytes keeps the estimate fair for scripts that take more than one token a character."""
    return -(-size(text) // bytes_per_token)


def estimate_tools(tools: Sequence[Mapping[str, Any]]) -> int:
    return estimate(json.dumps(tools)) if tools else 0
