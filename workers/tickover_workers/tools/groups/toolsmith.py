"""The group `toolsmith`: the agent writes, inspects and maintains tools of its own."""

from collections.abc import Iterable

from tickover_workers.tools.python import from_function
from tickover_workers.tools.scope import Scope
from tickover_workers.tools.tool import Tool
from tickover_workers.toolsmith.inspecting import Inspecting
from tickover_workers.toolsmith.shelf import Shelf
from tickover_workers.toolsmith.writing import Writing


def tools(scope: Scope) -> Iterable[Tool]:
    """The eleven operations. The shelf itself puts the written tools in the toolbox."""
    shelf = Shelf(scope)
    shelf.refresh()
    return operations(shelf)


def operations(shelf: Shelf) -> list[Tool]:
    return [
        *(from_function(change, idempotent=True, serial=True) for change in Writing(shelf).operations()),
        *(from_function(look, idempotent=True) for look in Inspecting(shelf).operations()),
    ]
