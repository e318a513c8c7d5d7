"""An agent's tools outside any task, for an operator at the command line."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from tickover_schedules.catalog import Catalog
from tickover_schedules.definitions import Definitions
from tickover_store import toolsmith
from tickover_store.errors import Invalid, NotFound, Refused
from tickover_store.store import Store
from tickover_store.task import Task
from tickover_store.times import to_time
from tickover_workers.agent.grants import granted
from tickover_workers.agent.inventory import equip
from tickover_workers.isolation import Host, modules
from tickover_workers.sandbox.grants import bounds
from tickover_workers.tools.scope import Scope
from tickover_workers.tools.tool import ToolError
from tickover_workers.tools.toolbox import Toolbox
from tickover_workers.toolsmith.inspecting import Inspecting
from tickover_workers.toolsmith.shelf import GROUP, Shelf


class _Operator:
    """Stands where a worker would. It holds no lease, so it serves only what needs no task."""

    def __init__(self, store: Store, name: str, definitions: Definitions, folder: Path) -> None:
        self._services: dict[str, Callable[..., object]] = {
            "sandbox.bounds": lambda: bounds(store, definitions, folder),
            "toolsmith.entries": lambda: toolsmith.entries(store, name),
            "toolsmith.read": lambda **given: toolsmith.read(store, name, **given),
            "toolsmith.save": lambda **given: toolsmith.save(store, name, **given),
        }

    def call(self, name: str, /, **arguments: Any) -> Any:
        if name not in self._services:
            raise Refused(
                "This tool works only within a task. Ask the agent to call it, with `tickover task`."
            )
        return self._services[name](**arguments)

    def tell(self, name: str, /, **arguments: Any) -> None:
        """Calls by hand are not measured."""


@contextmanager
def shelf_of(store: Store, name: str, folder: Path, warn: Callable[[str], None]) -> Iterator[Shelf]:
    """With the tools of all its levels that load on this machine. A ToolError leaves as Refused."""
    catalog = Catalog(store)
    agent, definitions = catalog.agent(name), catalog.definitions()
    modules.add_folder(str(folder))
    secrets = granted(agent.env)
    task = Task(id="by-hand", agent=name, kind="task", state="running", created=datetime.now(UTC))
    toolbox = Toolbox(task=task, approve=agent.approve, secrets=secrets)
    host = cast(Host, _Operator(store, name, definitions, folder))
    scope = Scope(task, agent, definitions, folder, host, secrets, toolbox)
    with redirect_stdout(sys.stderr), closing(scope):  # what an operator's tool prints is not the result
        for source in agent.tool_sources():
            try:
                equip(scope, [] if source == GROUP else [source])
            except (Invalid, ToolError) as error:
                warn(f"Left out {source}: {toolbox.mask(str(error))}")
        shelf = Shelf(scope)
        shelf.refresh()
        try:
            yield shelf
        except ToolError as error:
            raise Refused(toolbox.mask(str(error))) from None


def details(store: Store, shelf: Shelf, name: str, version: int | None) -> dict[str, Any]:
    """A tool's row and parameters and, if it was written, one version's whole definition."""
    inspecting = Inspecting(shelf)
    about = {**inspecting.row(name), "parameters": inspecting.parameters(name), "versions": []}
    if about["origin"] == "base":
        return about
    kept = toolsmith.versions(store, shelf.scope.task.agent, shelf.entries[name])
    chosen = next((one for one in kept if version in (None, one.version)), None)
    if chosen is None:
        numbers = ", ".join(str(one.version) for one in kept)
        raise NotFound(f"Version {version} of {name} is not kept. These are: {numbers}.")
    history = [{"version": one.version, "time": to_time(one.time), "task": one.task} for one in kept]
    return {**about, **chosen.definition, "version": chosen.version, "versions": history}
