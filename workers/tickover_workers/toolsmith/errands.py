"""What the `tickover tools` commands do with an agent's tools, in the process that `by_hand` starts."""

import uuid
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.namespace import Definitions
from tickover_store.model.errors import Invalid, NotFound, Refused
from tickover_store.model.task import Task
from tickover_store.model.times import to_time
from tickover_workers.agent import inventory
from tickover_workers.agent.results import error_text
from tickover_workers.isolation import Host
from tickover_workers.tools.groups.toolsmith import operations
from tickover_workers.tools.scope import Scope
from tickover_workers.tools.tool import Call, ToolError
from tickover_workers.tools.toolbox import Toolbox
from tickover_workers.toolsmith.inspecting import Inspecting
from tickover_workers.toolsmith.shelf import GROUP, Shelf
from tickover_workers.toolsmith.writing import Writing


def main(payload: dict[str, Any], host: Host) -> object:
    """With the tools of all the agent's levels that load on this machine."""
    agent, secrets = Agent.model_validate(payload["agent"]), payload["secrets"]
    task = Task(id="by-hand", agent=payload["name"], kind="task", state="running", created=datetime.now(UTC))
    toolbox = Toolbox(task=task, approve=agent.approve, secrets=secrets | payload["keys"])

    def definitions() -> Definitions:
        return Definitions.model_validate(host.call("loop.definitions"))

    with closing(Scope(task, agent, definitions, Path(payload["folder"]), host, secrets, toolbox)) as scope:
        for source in agent.tool_sources():
            try:
                if source != GROUP:
                    inventory.add(scope, source)
            except (Invalid, ToolError) as error:
                host.call("operator.warn", text=f"Left out {source}: {toolbox.mask(str(error))}")
        shelf = Shelf(scope)
        shelf.refresh()
        try:
            return toolbox.mask(_ERRANDS[payload["errand"]](shelf, **payload["arguments"]))
        except Exception as error:  # an operator's own tool may raise anything
            raise Refused(error_text(error, toolbox.mask).removeprefix("Error: ")) from None


def rows(shelf: Shelf) -> object:
    return Inspecting(shelf).rows()


def details(shelf: Shelf, name: str, version: int | None) -> object:
    """A tool's row and parameters and, if it was written, one version's whole definition."""
    inspecting = Inspecting(shelf)
    about = {**inspecting.row(name), "parameters": inspecting.parameters(name), "versions": []}
    if about["origin"] == "base":
        return about
    kept = shelf.scope.host.call("toolsmith.versions", entry=shelf.entries[name])
    chosen = next((one for one in kept if version in (None, one["version"])), None)
    if chosen is None:
        numbers = ", ".join(str(one["version"]) for one in kept)
        raise NotFound(f"Version {version} of {name} is not kept. These are: {numbers}.")
    history = [{"version": one["version"], "time": to_time(one["time"]), "task": one["task"]} for one in kept]
    return {**about, **chosen["definition"], "version": chosen["version"], "versions": history}


def load(shelf: Shelf, name: str) -> object:
    return Writing(shelf).load_tool(Call({}, uuid.uuid4().hex), name)


def unload(shelf: Shelf, name: str) -> object:
    if name in shelf.base:
        _check_unloadable(shelf.scope, name)
    return Writing(shelf).unload_tool(Call({}, uuid.uuid4().hex), name)


def call(shelf: Shelf, name: str, arguments: dict[str, JsonValue]) -> object:
    toolbox = shelf.scope.toolbox
    offered = operations(shelf) if GROUP in shelf.scope.agent.tool_sources() else []
    if any(operation.name == name for operation in offered):
        tool, checked = Toolbox(offered).check(name, arguments)
    else:
        tool, checked = shelf.calls.cleared(name, arguments)
    if tool.waits:
        raise Refused(f"{name} waits, so it works only within a task. Try it with `tickover task`.")
    return toolbox.run(tool, Call(checked, uuid.uuid4().hex))


def _check_unloadable(scope: Scope, name: str) -> None:
    """Only a run that has the toolsmith asks the store which tools are unloaded."""
    source = scope.toolbox.source(name)
    if any(source in sources and GROUP not in sources for sources in inventory.lists(scope.agent)):
        raise Refused(
            f"{name} would stay callable, because unloading holds only where `tools` also lists "
            f'"{GROUP}". Take "{source}" out of the `tools` of agents.{scope.task.agent}, or add '
            f'"{name}" to its `approve`.'
        )


_ERRANDS: dict[str, Callable[..., object]] = {f.__name__: f for f in (rows, details, load, unload, call)}
