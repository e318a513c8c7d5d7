"""The tools that each agent wrote, version by version. To the store a definition is only JSON."""

from collections.abc import Sequence

from tickover_store.model.errors import NotFound
from tickover_store.model.task import Lease
from tickover_store.model.tools import StoredTool, ToolChange, ToolEntry, ToolVersion
from tickover_store.redis.store import Store

TOOLS = 1000
TOOL_BYTES = 8 << 20
"""For all of an agent's tools, which keeps their snapshot within the size of a file that can be read."""
VERSIONS_KEPT = 10


def entries(store: Store, agent: str) -> list[ToolEntry]:
    with store.reaching():
        found = store.redis.hvals(store.keys.toolsmith(agent))
    return sorted(map(ToolEntry.model_validate_json, found), key=lambda entry: entry.order)


def read(store: Store, agent: str, name: str) -> StoredTool:
    if found := read_all(store, agent, name):
        return found[0]
    raise NotFound(f"The agent {agent} has no tool named {name[:80]!r}.")


def read_all(store: Store, agent: str, name: str | None = None) -> list[StoredTool]:
    found = [
        StoredTool(
            entry=ToolEntry.model_validate_json(entry), current=ToolVersion.model_validate_json(current)
        )
        for entry, current in store.run("agents/read_tools", agent=agent, name=name)
    ]
    return sorted(found, key=lambda stored: stored.entry.order)


def versions(store: Store, agent: str, entry: ToolEntry) -> list[ToolVersion]:
    """Those that are still kept, newest first."""
    numbers = range(entry.version, entry.version - VERSIONS_KEPT, -1)
    with store.reaching():
        found = store.redis.hmget(store.keys.tool_versions(agent), [f"{entry.name}:{n}" for n in numbers])
    return [ToolVersion.model_validate_json(version) for version in found if version]


def save(
    store: Store,
    agent: str,
    changes: Sequence[ToolChange],
    key: str,
    lease: Lease | None = None,
    exclusive: bool = False,
) -> None:
    """Make all the changes or none, once for each `key`. With `exclusive`, every other tool is removed."""
    store.act(
        "agents/save_tools",
        agent=agent,
        changes=[change.model_dump() for change in changes],
        key=key,
        exclusive=exclusive,
        most=TOOLS,
        most_bytes=TOOL_BYTES,
        kept=VERSIONS_KEPT,
        **(lease._asdict() if lease else {}),
    )
