"""The operations that show an agent its tools and how they have done. None of them runs a tool's source."""

import json
from collections.abc import Callable
from typing import get_args

from pydantic import JsonValue

from tickover_store.model.times import to_time
from tickover_store.model.tools import MESSAGE_CHARS, CallError, CallStatus
from tickover_workers.child.tools.tool import ToolError
from tickover_workers.child.toolsmith import pages, records
from tickover_workers.child.toolsmith.pages import Count, MaxChars, Offset, Page
from tickover_workers.child.toolsmith.registry import ToolRegistry
from tickover_workers.child.toolsmith.snapshot import ROOT
from tickover_workers.protocol.tools import GetToolTotals, ListToolCalls, ListToolErrors

_DESCRIPTION_CHARS = 512


class ToolInspector:
    """The toolsmith's read-only operations. Their docstrings are what the model reads."""

    def __init__(self, registry: ToolRegistry) -> None:
        self._registry = registry
        self._worker = registry.context.worker

    def operations(self) -> list[Callable[..., Page]]:
        return [
            *(self.list_tools, self.inspect_tool, self.read_tool_source, self.read_tool_schema),
            *(self.inspect_tool_stats, self.inspect_tool_calls, self.inspect_tool_errors),
        ]

    def list_tools(self, offset: Offset = 0, limit: Count = 20) -> Page:
        """List your tools by name, each with its origin and whether it is loaded."""
        self._registry.refresh()
        return pages.of_items("tools", "total_tools", self.rows(), offset, limit)

    def inspect_tool(self, name: str) -> Page:
        """Show one tool's version, entry point, parameters and the sizes of its files."""
        self._registry.refresh()
        parameters = self.parameters(name)
        page: Page = {**self.row(name), "version": None, "entrypoint": None, "files": {}}
        if page["origin"] != "base":
            entry, tool = self._registry.read(name)
            page["version"], page["entrypoint"] = entry.version, getattr(tool, "entrypoint", None)
            page["files"] = {path: len(text) for path, text in records.modules(tool).items()}
        page |= {
            "parameters": parameters,
            "parameters_omitted": False,
            "parameters_chars": pages.size(parameters),
        }
        if pages.size(page) > pages.PAGE_CHARS:
            page |= {"parameters": None, "parameters_omitted": True}
        return page

    def read_tool_source(
        self, name: str, path: str | None = None, offset: Offset = 0, max_chars: MaxChars = 2000
    ) -> Page:
        """Read a page of a tool's source, or of the module at `path`."""
        self._registry.refresh()
        modules = records.modules(self._registry.read(name)[1])
        path = path or ROOT
        if path not in modules:
            raise ToolError(f"{name} has no module {path[:100]!r}. It has: {', '.join(modules)}.")
        return pages.of_text(name, path, modules[path], offset, max_chars)

    def read_tool_schema(self, name: str, offset: Offset = 0, max_chars: MaxChars = 2000) -> Page:
        """Read a page of the JSON Schema of a tool's parameters."""
        self._registry.refresh()
        parameters = self.parameters(name)
        if parameters is None:
            raise ToolError(f"{name} has no schema here, because the host does not supply it.")
        return pages.of_text(
            name, "parameters", json.dumps(parameters, ensure_ascii=False), offset, max_chars
        )

    def inspect_tool_stats(self, name: str) -> Page:
        """Count a tool's calls by outcome, with their average duration and sizes."""
        self._registry.status(name)
        sums = self._worker.ask(GetToolTotals(name))
        counts = {status: int(sums.get(status, 0)) for status in get_args(CallStatus)}
        calls = sum(counts.values())
        over = {"duration_ms": calls, "input_chars": calls, "output_chars": counts["completed"]}
        return {
            "tool_name": name,
            "call_count": calls,
            **{f"{status}_count": count for status, count in counts.items()},
            **{f"average_{what}": round(sums[what] / n, 1) if n else None for what, n in over.items()},
        }

    def inspect_tool_calls(self, name: str, offset: Offset = 0, limit: Count = 5) -> Page:
        """List a tool's latest calls: outcome, duration, sizes and calling tool, without their contents."""
        self._registry.status(name)
        calls = self._worker.ask(ListToolCalls(name))
        rows = [call.model_dump(exclude={"name"}) for call in calls]
        return pages.of_items("calls", "total_calls", rows, offset, limit, name=name)

    def inspect_tool_errors(
        self, name: str | None = None, offset: Offset = 0, limit: Count = 3, max_chars: MaxChars = 512
    ) -> Page:
        """List the latest distinct errors of one tool or of all, with how often each occurred."""
        if name is not None:
            self._registry.status(name)
        faults = self._worker.ask(ListToolErrors())
        rows = [_error(fault, max_chars) for fault in faults if name in (None, fault.call.name)]
        return pages.of_items("errors", "total_matches", rows, offset, limit)

    def parameters(self, name: str) -> dict[str, JsonValue] | None:
        registry = self._registry
        tool = (
            registry.base.get(name)
            if registry.origin(name) == "base"
            else registry.offered(registry.entries[name])
        )
        return tool.parameters if tool else None

    def rows(self) -> list[Page]:
        return [self.row(name) for name in sorted({*self._registry.base, *self._registry.entries})]

    def row(self, name: str) -> Page:
        registry = self._registry
        if registry.origin(name) == "base":
            description = registry.base[name].description if name in registry.base else ""
        else:
            description = records.ToolDeclaration.of(registry.entries[name]).description
        return {
            "name": name,
            "origin": registry.origin(name),
            "status": registry.status(name),
            "description": pages.cut(description, _DESCRIPTION_CHARS),
        }


def _error(fault: CallError, max_chars: int) -> Page:
    message = pages.cut(fault.message, max_chars)
    return {
        "tool_name": fault.call.name,
        "error_type": fault.call.error_type,
        "message": message,
        "message_truncated": len(message) < len(fault.message) or len(message) == MESSAGE_CHARS,
        "occurrences": fault.occurrences,
        "last_seen_at": to_time(fault.time).isoformat(),
        "last_call_id": fault.call.call_id,
        "status": fault.call.status,
        "caller_tool_name": fault.call.caller_tool_name,
    }
