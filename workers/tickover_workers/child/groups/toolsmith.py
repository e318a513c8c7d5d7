"""The group `toolsmith`: the agent writes, inspects and maintains tools of its own."""

from collections.abc import Iterable

from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.tool import Tool
from tickover_workers.child.toolsmith.editor import ToolEditor
from tickover_workers.child.toolsmith.inspector import ToolInspector
from tickover_workers.child.toolsmith.registry import ToolRegistry


def tools(context: ToolContext) -> Iterable[Tool]:
    """The eleven operations. The registry itself puts the written tools in the toolbox."""
    registry = ToolRegistry(context)
    registry.refresh()
    return operations(registry)


def operations(registry: ToolRegistry) -> list[Tool]:
    return [
        *(
            from_function(change, idempotent=True, serial=True)
            for change in ToolEditor(registry).operations()
        ),
        *(from_function(look, idempotent=True) for look in ToolInspector(registry).operations()),
    ]
