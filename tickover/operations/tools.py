"""Seeing, trying and moving an agent's tools."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import JsonValue

from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.agents import toolsmith
from tickover_store.redis.store import Store
from tickover_workers.child.toolsmith import records
from tickover_workers.child.toolsmith.snapshot import ToolSnapshot
from tickover_workers.node.tool_commands import ToolCommand
from tickover_workers.protocol.commands import CallToolJob, ListToolsJob, ShowToolJob, SwitchToolJob


class AgentTools:
    """One agent's tools, loaded on this machine from `folder`. `warn` hears of any that will not load."""

    def __init__(self, store: Store, agent: str, folder: Path, warn: Callable[[str], None]) -> None:
        self._command = ToolCommand(store, agent, folder, warn)
        self._owner = self._command.owner

    def rows(self) -> list[dict[str, Any]]:
        """Each tool's name, origin, status and description."""
        return self._command.run(ListToolsJob(owner=self._owner))

    def show(self, name: str, version: int | None = None) -> dict[str, Any]:
        """One tool, with its source and versions if the agent wrote it."""
        return self._command.run(ShowToolJob(owner=self._owner, tool=name, version=version))

    def switch(self, name: str, *, loaded: bool) -> dict[str, str]:
        """Load or unload a tool. Returns its name and its new status."""
        return self._command.run(SwitchToolJob(owner=self._owner, tool=name, loaded=loaded))

    def call(self, name: str, arguments: dict[str, JsonValue]) -> object:
        """Call a tool in the agent's sandbox and workspace."""
        return self._command.run(CallToolJob(owner=self._owner, tool=name, arguments=arguments))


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
