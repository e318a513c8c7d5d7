"""The tools that one attempt's agent has written, kept in step with the store and the attempt's toolbox."""

import threading

from pydantic import JsonValue

from tickover_store.model.tools import ToolChange, ToolEntry
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.tool import Call, Tool, ToolError
from tickover_workers.child.toolsmith import pages, records
from tickover_workers.child.toolsmith.calls import Rejection, WrittenToolCaller
from tickover_workers.child.toolsmith.records import Status, ToolDeclaration, Written
from tickover_workers.child.toolsmith.snapshot import ROOT, PythonTool
from tickover_workers.protocol.tools import ListWrittenTools, ReadWrittenTool, SaveWrittenTools

GROUP = "toolsmith"
RESERVED = frozenset({"read_result", "read_signal", "handoff_to_agent", "submit_verdict"})
"""The loop adds these to an attempt when it needs them."""


class ToolRegistry:
    """An agent's base tools and written tools, and whether each is loaded."""

    def __init__(self, context: ToolContext) -> None:
        self.context = context
        self.calls = WrittenToolCaller(self)
        self.base = {tool.name: self.calls.measured(tool) for tool in context.toolbox}
        """The tools that the host supplies, loaded or not."""
        self.entries: dict[str, ToolEntry] = {}
        self._refreshing = threading.Lock()

    def refresh(self) -> None:
        """Take up the store's state, which other tasks and the operator change too."""
        toolbox = self.context.toolbox
        with self._refreshing:
            found = self.context.worker.ask(ListWrittenTools())
            before, self.entries = self.entries, {entry.name: entry for entry in found}
            for name in {**self.base, **before, **self.entries}:
                entry = self.entries.get(name)
                if name in RESERVED:
                    continue
                if name in self.base and (not entry or entry.loaded or entry.origin != "base"):
                    toolbox.add(self.base[name], replace=True)
                elif not entry or self.status(name) != "loaded":
                    toolbox.remove(name)
                elif entry != before.get(name):
                    toolbox.add(self.calls.measured(self.offered(entry)), source=GROUP, replace=True)

    def save(self, change: ToolChange, key: str) -> None:
        self.context.worker.ask(SaveWrittenTools([change], key))
        self.refresh()

    def knows(self, name: str) -> bool:
        return name in self.entries or name in self.base

    def status(self, name: str) -> Status:
        if name in self.entries:
            return records.status(self.entries[name], supplied=name in self.base or name in RESERVED)
        if name in self.base:
            return "loaded"
        raise ToolError(f"No tool is named {name[:80]!r}. List the tools to see which there are.")

    def origin(self, name: str) -> str:
        self.status(name)
        return self.entries[name].origin if name in self.entries else "base"

    def read(self, name: str) -> tuple[ToolEntry, Written]:
        if self.origin(name) == "base":
            raise ToolError(f"{name} is supplied by the host, so its source cannot be read or changed.")
        stored = self.context.worker.ask(ReadWrittenTool(name))
        return stored.entry, records.definition(stored)

    def offered(self, entry: ToolEntry) -> Tool:
        offer, name = ToolDeclaration.of(entry), entry.name

        def read_workflow(offset: pages.Offset = 0, max_chars: pages.MaxChars = 2000) -> pages.Page:
            return pages.of_text(name, ROOT, self._current(name).source, offset, max_chars)

        def run(call: Call) -> JsonValue:
            tool = self._current(name)
            if not isinstance(tool, PythonTool):
                raise ToolError(f"{name} has just been replaced by a text tool. Call it again.")
            return self.calls.run(tool, call)

        if entry.origin == "text":
            description = f"Read the instructions for: {offer.description}"
            return from_function(read_workflow, name=name, description=description, idempotent=True)
        return Tool(name, offer.text(), offer.parameters, run, serial=offer.execution_mode == "serial")

    def _current(self, name: str) -> Written:
        """As it stands now, so that an update or an unload holds at once on every machine."""
        entry, tool = self.read(name)
        if entry != self.entries.get(name):
            self.refresh()
        if not entry.loaded:
            raise Rejection(f"{name} is unloaded. load_tool makes it callable again.")
        return tool
