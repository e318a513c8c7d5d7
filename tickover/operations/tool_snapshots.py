"""An agent's written tools in a file, and back."""

import uuid
from pathlib import Path
from typing import NamedTuple

from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.agents import toolsmith
from tickover_store.redis.store import Store
from tickover_workers.child.toolsmith import records
from tickover_workers.child.toolsmith.snapshot import ToolSnapshot


class ImportedTools(NamedTuple):
    """What an import added or updated."""

    names: list[str]
    offered: bool
    """Whether the agent has the toolsmith, without which its model is not offered them."""


def export_tools(store: Store, agent: str, file: Path) -> list[str]:
    """Save the tools that an agent wrote as a snapshot. Returns their names."""
    Catalog(store).agent(agent)
    kept = toolsmith.read_all(store, agent)
    records.snapshot(kept).save(file)
    return [stored.entry.name for stored in kept]


def import_tools(store: Store, agent: str, file: Path, *, replace: bool) -> ImportedTools:
    """Add or update tools from a snapshot, running none of their code. `replace` removes all others."""
    changes = records.changes(ToolSnapshot.load(file))
    offered = "toolsmith" in Catalog(store).agent(agent).tool_sources()
    toolsmith.save(store, agent, changes, uuid.uuid4().hex, exclusive=replace)
    return ImportedTools([change.name for change in changes], offered)
