"""Asks the model under test through Tickover's own client, and keeps each reply on disk."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.inline import toml
from tickover.testing import System
from tickover_store.model.entries import ToolCall
from tickover_store.model.task import Value

_RELAY = """
import json

def relay(task, context):
    return context.complete(**json.loads(task.input)).model_dump_json(include={"content", "tool_calls"})
"""
_AGENT = """
[agents.relay]
instructions = "Unused: each request brings its own."
runner = "relay:relay"
tools = []
history = false
timeout = "30m"
"""
_UNKEYED = ("base_url", "api_key_env", "idle_timeout")


class Said(Value):
    """One reply of the model."""

    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()


class CachedModel:
    """A request that was made before, to a model with the same name and settings, is not made again."""

    def __init__(self, system: System, table: Mapping[str, object], cache: Path) -> None:
        self._system, self._cache = system, cache
        self._settings = {key: value for key, value in table.items() if key not in _UNKEYED}

    def ask(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> Said:
        request: dict[str, Any] = {"messages": messages, "tools": tools}
        key = hashlib.sha256(json.dumps([self._settings, request], sort_keys=True).encode()).hexdigest()
        kept = self._cache / f"{key}.json"
        if not kept.exists():
            task = self._system.wait(self._system.submit("relay", json.dumps(request)), timeout=3600)
            if task.error:
                raise SystemExit(f"The model failed: {task.error.message}")
            kept.write_text(str(task.output), encoding="utf-8")
        return Said.model_validate_json(kept.read_text(encoding="utf-8"))


@contextmanager
def connected(table: Mapping[str, object], cache: Path) -> Iterator[CachedModel]:
    """`table` holds the keys of a `[models.*]` table."""
    cache.mkdir(parents=True, exist_ok=True)
    keys = "".join(f"{key} = {toml(value)}\n" for key, value in table.items())
    with System(f"[models.default]\n{keys}{_AGENT}", files={"relay.py": _RELAY}, roles=["worker"]) as system:
        yield CachedModel(system, table, cache)
