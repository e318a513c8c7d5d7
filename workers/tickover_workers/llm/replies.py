"""A reply, put together from its chunks."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from tickover_store.model.entries import ToolCall
from tickover_store.model.limits import FILE_BYTES
from tickover_store.model.text import wellformed
from tickover_workers.llm.framing import TooLong

Part = Literal["content", "reasoning"]
Listener = Callable[[Part, str], None]


@dataclass
class _PartialCall:
    """A tool call whose arguments are still arriving."""

    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)

    def is_whole(self) -> bool:
        try:
            return isinstance(json.loads("".join(self.arguments)), dict)
        except (ValueError, RecursionError):
            return False


class ReplyBuilder:
    """Trusts no field to be there or to have its documented type."""

    def __init__(self, listener: Listener | None = None) -> None:
        self.finish_reason = ""
        self.answered_by: str | None = None
        self.usage: tuple[int, int] | None = None
        self._listener = listener
        self._text: dict[Part, list[str]] = {"content": [], "reasoning": []}
        self._calls: list[_PartialCall] = []
        self._by_index: dict[object, _PartialCall] = {}
        self._size = 0

    def take(self, chunk: dict[str, Any]) -> None:
        self.answered_by = wellformed(_string(chunk.get("model"))) or self.answered_by
        usage = _object(chunk.get("usage"))
        counts = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
        if any(counts):
            self.usage = counts
        for choice in _objects(chunk.get("choices")):
            if not choice.get("index"):
                self._take_choice(choice)

    def text(self, part: Part) -> str:
        return wellformed("".join(self._text[part]))

    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(
            ToolCall(
                id=wellformed(call.id),
                name=wellformed(call.name),
                arguments=wellformed("".join(call.arguments)),
            )
            for call in self._calls
            if call.name or any(call.arguments)
        )

    def _take_choice(self, choice: dict[str, Any]) -> None:
        streamed = "delta" in choice
        delta = _object(choice.get("delta" if streamed else "message"))
        self._say("reasoning", _string(delta.get("reasoning_content")) or _string(delta.get("reasoning")))
        content = delta.get("content")
        parts = "".join(_string(part.get("text")) for part in _objects(content))
        self._say("content", _string(content) or parts or _string(delta.get("refusal")))
        for fragment in _objects(delta.get("tool_calls")):
            self._take_call(fragment, streamed)
        self.finish_reason = wellformed(_string(choice.get("finish_reason"))) or self.finish_reason
        if not streamed and (self._calls or self._text["content"]):
            # A message that parsed as one document cannot have been cut.
            self.finish_reason = self.finish_reason or "stop"

    def _take_call(self, fragment: dict[str, Any], streamed: bool) -> None:
        function = _object(fragment.get("function"))
        name, given, index = (
            _string(function.get("name")),
            _string(fragment.get("id")),
            str(fragment.get("index")),
        )
        arguments = function.get("arguments")
        arguments = json.dumps(arguments) if isinstance(arguments, dict | list) else _string(arguments)
        call = self._by_index.get(index) if streamed else None
        # Some servers give every call one index, and some repeat a call's name in each of its fragments.
        if call and call.name and name:
            other = name != call.name or given not in ("", call.id) or (bool(arguments) and call.is_whole())
            call = None if other else call
        if call is None:
            call = self._by_index[index] = _PartialCall()
            self._calls.append(call)
        call.id, call.name = call.id or given, call.name or name
        call.arguments.append(arguments)
        self._grow(len(name) + len(arguments) + 1)

    def _say(self, part: Part, text: str) -> None:
        if text:
            self._grow(len(text))
            self._text[part].append(text)
            if self._listener:
                self._listener(part, text)

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > FILE_BYTES:
            raise TooLong


def _string(value: object) -> str:
    return value if isinstance(value, str) else ""


def _count(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e10 else 0


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
