"""The tools that each agent wrote, version by version. To the store a definition is only JSON."""

from collections.abc import Sequence
from typing import Literal

from pydantic import JsonValue

from tickover_store.errors import NotFound
from tickover_store.store import Store
from tickover_store.task import Lease, Value

TOOLS = 1000
TOOL_BYTES = 8 << 20
"""For all of an agent's tools, which keeps their snapshot within the size of a file that can be read."""
VERSIONS_KEPT = 10

Origin = Literal["python", "text", "base"]


class Entry(Value):
    """All that a run needs in order to offer a tool. The source is fetched when it is called."""

    name: str
    origin: Origin
    version: int
    loaded: bool
    order: int
    offer: str
    """JSON."""
    keys: tuple[str, ...]
    """The latest changes that it has had, so that repeating one does nothing."""


class Version(Value):
    version: int
    time: int
    task: str | None = None
    definition: dict[str, JsonValue]


class Stored(Value):
    entry: Entry
    current: Version


class Change(Value):
    name: str
    loaded: bool
    follows: int | None
    """The version that it must still have: 0 for a new tool, None for any."""
    origin: Origin | None = None
    offer: str | None = None
    definition: str | None = None
    """JSON. Without it, only `loaded` changes."""


def entries(store: Store, agent: str) -> list[Entry]:
    with store.reaching():
        found = store.redis.hvals(store.keys.toolsmith(agent))
    return sorted(map(Entry.model_validate_json, found), key=lambda entry: entry.order)


def read(store: Store, agent: str, name: str) -> Stored:
    if found := read_all(store, agent, name):
        return found[0]
    raise NotFound(f"The agent {agent} has no tool named {name[:80]!r}.")


def read_all(store: Store, agent: str, name: str | None = None) -> list[Stored]:
    found = [
        Stored(entry=Entry.model_validate_json(entry), current=Version.model_validate_json(current))
        for entry, current in store.run("read_tools", agent=agent, name=name)
    ]
    return sorted(found, key=lambda stored: stored.entry.order)


def versions(store: Store, agent: str, entry: Entry) -> list[Version]:
    """Those that are still kept, newest first."""
    numbers = range(entry.version, entry.version - VERSIONS_KEPT, -1)
    with store.reaching():
        found = store.redis.hmget(store.keys.tool_versions(agent), [f"{entry.name}:{n}" for n in numbers])
    return [Version.model_validate_json(version) for version in found if version]


def save(
    store: Store,
    agent: str,
    changes: Sequence[Change],
    key: str,
    lease: Lease | None = None,
    exclusive: bool = False,
) -> None:
    """Make all the changes or none, once for each `key`. With `exclusive`, every other tool is removed."""
    store.run(
        "save_tools",
        agent=agent,
        changes=[change.model_dump() for change in changes],
        key=key,
        exclusive=exclusive,
        most=TOOLS,
        most_bytes=TOOL_BYTES,
        kept=VERSIONS_KEPT,
        **(lease._asdict() if lease else {}),
    )
