"""The line to the task, and the global `harness` through which written code calls other tools."""

import _thread
import builtins
import json
import sys

from tickover_workers.child.toolsmith.inside import core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ToolCallError(ValueError):
    """A nested call was refused, or failed with an error that cannot be rebuilt here."""


class TaskChannel:
    """Lines of JSON to and from the task process."""

    def __init__(self, channel: int) -> None:
        self._stream = open(channel, "r+b", buffering=0)  # noqa: SIM115
        self._reader = open(channel, "rb", closefd=False)  # noqa: SIM115
        self._turn = _thread.allocate_lock()

    def receive(self) -> "Any":
        return json.loads(self._reader.readline())

    def ask(self, message: object) -> "Any":
        data = memoryview(_encode(message))
        with self._turn:
            while data:
                data = data[self._stream.write(data) :]
            return self.receive()


class Harness:
    """The `harness` that written source sees."""

    def __init__(self, line: TaskChannel) -> None:
        self._line = line

    def call_tool_sync(self, tool: str | None = None, /, **arguments: object) -> object:
        name = arguments.pop("name") if tool is None else tool
        reply = self._line.ask({"call": name, "arguments": arguments})
        if "result" in reply:
            return reply["result"]
        raise _rebuilt(reply["base"], reply["message"])

    async def call_tool(self, tool: str | None = None, /, **arguments: object) -> object:
        asyncio = sys.modules.get("asyncio")
        if asyncio and asyncio._get_running_loop():
            return await asyncio.to_thread(self.call_tool_sync, tool, **arguments)
        return self.call_tool_sync(tool, **arguments)


def _rebuilt(base: str, message: str) -> Exception:
    """Of the built-in class that the other tool raised, so that `except KeyError` works across tools."""
    kind = getattr(builtins, base, None)
    if isinstance(kind, type) and issubclass(kind, Exception):
        try:
            return kind(message)
        except TypeError:  # it needs more than a message
            pass
    return ToolCallError(message)


def _encode(message: object) -> bytes:
    try:
        text = json.dumps(message, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError):
        return bytes(core.extension().to_json(message, fallback=str, inf_nan_mode="strings")) + b"\n"
    return text.encode(errors="replace") + b"\n"
