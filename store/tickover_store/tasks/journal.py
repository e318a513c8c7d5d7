"""A task's progress, from which any worker resumes it."""

from collections.abc import Iterable, Sequence
from functools import cache

from pydantic import TypeAdapter

from tickover_store.model.entries import Entry, Note, Reply, ToolResult, ToolStarted
from tickover_store.model.task import NANO, Lease
from tickover_store.model.text import encode
from tickover_store.redis.store import Store

_LOGGED_RESULT = 16_000
"""Characters of a tool's result that reach the log. The journal has all of it."""


@cache
def _adapter() -> TypeAdapter[Entry]:
    return TypeAdapter(Entry)


def parse(lines: Iterable[str]) -> list[Entry]:
    return [_adapter().validate_json(line) for line in lines]


def read(store: Store, task_id: str) -> list[Entry]:
    with store.reaching():
        return parse(store.redis.lrange(store.keys.journal(task_id), 0, -1))


def append(store: Store, lease: Lease, position: int, entries: Sequence[Entry]) -> int:
    """Write entries from `position` on, and log them. Returns how many messages the task has.

    A Reply also settles the reservation that was made for it.
    """
    return int(store.run("tasks/append_journal", **lease._asdict(), **describe(position, entries)))


def start_tools(
    store: Store, lease: Lease, position: int, entries: Sequence[Entry], starts: Sequence[Entry]
) -> tuple[bool, int]:
    """`append`, with the `starts` too unless the namespace is stopped. Also says whether they were."""
    written = describe(position, [*entries, *starts])
    reply = store.run("tasks/start_tools", **lease._asdict(), **written, starts=len(starts))
    return reply["started"], reply["inbox_length"]


def describe(position: int, entries: Sequence[Entry]) -> dict[str, object]:
    """The arguments of any script that includes lib/journal.lua."""
    return {"position": position, "entries": [_describe(entry) for entry in entries]}


def _describe(entry: Entry) -> dict[str, object]:
    fields = entry.model_dump()
    described: dict[str, object] = {"json": encode(fields)}
    data = {
        name: value
        for name, value in fields.items()
        if name not in ("type", "version", "parts", "parts_masked", "provider")
    }
    if isinstance(entry, Reply):
        cost = {
            name: data[name]
            for name in ("model", "input_tokens", "cached_tokens", "output_tokens", "nano_usd")
        }
        data["usd"] = entry.nano_usd / NANO
        described.update(event="model.replied", data=encode(data), reply=cost)
    elif isinstance(entry, ToolStarted):
        described.update(event="tool.called", data=encode(data))
    elif isinstance(entry, ToolResult):
        data.update(content=entry.content[:_LOGGED_RESULT], length=len(entry.content))
        described.update(event="tool.returned", data=encode(data))
    elif isinstance(entry, Note) and entry.event:
        described.update(event=entry.event, data=encode(entry.data))
    return described
