"""Tries the Python code that the file names, in a process like the one that a worker would give it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tickover.config.loading import refuse
from tickover_schedules.definitions import flows
from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.fields import Place, Problem
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.definitions.tools import GROUPS, MCP
from tickover_schedules.definitions.variables import placeholders
from tickover_store.model.errors import Invalid

if TYPE_CHECKING:
    from tickover_workers.isolation import ForkServer, Host

_IMPORT_SECONDS = 120.0

Served = dict[str, dict[str, list[str]]]
"""The names of MCP servers' tools, by agent and then by the entry in its `tools`."""


def check_code(file: Path, definitions: Definitions, served: Served | None = None) -> None:
    """Raises Invalid unless every "module:name" loads, and every name in `approve` is a tool."""
    served = served or {}
    by_grant: dict[frozenset[str], list[Place]] = {}
    for name, agent in definitions.agents.items():
        if agent.runner or _probe_calls(agent) or _has_own_tools(agent) or name in served:
            by_grant.setdefault(frozenset(agent.env), []).append(("agents", name))
    for name, flow in definitions.flows.items():
        if flows.references(flow):
            by_grant.setdefault(frozenset(getattr(flow, "env", ())), []).append(("flows", name))
    if not by_grant:
        return
    from tickover_store.common import logs
    from tickover_workers.isolation import ForkServer

    logs.configure()  # what the modules print is logged, and must keep off standard output
    server = ForkServer(definitions.folder)
    try:
        problems = [
            each
            for env, owners in by_grant.items()
            for each in _try(server, definitions, env, owners, served)
        ]
    finally:
        server.close()
    if problems:
        raise refuse(file, problems)


def _has_own_tools(agent: Agent) -> bool:
    return any(source not in GROUPS and not source.startswith(MCP) for source in agent.tool_sources())


def _probe_calls(agent: Agent) -> list[tuple[Place, str]]:
    probes = enumerate(agent.second.probes)
    return [(("second", "probes", n, "call"), probe.call) for n, probe in probes if probe.call]


def _try(
    server: "ForkServer", definitions: Definitions, env: frozenset[str], owners: list[Place], served: Served
) -> list[Problem]:
    from tickover_workers.agent.grants import granted
    from tickover_workers.isolation import Returned

    payload = {"definitions": definitions.model_dump_json(), "owners": owners, "served": served}
    ending = server.run(f"{__name__}:inspect", payload, env=granted(env), timeout=_IMPORT_SECONDS)
    if isinstance(ending, Returned):
        return [(tuple(place), why) for place, why in ending.value]
    how = getattr(ending, "message", f"It took more than {_IMPORT_SECONDS:g} seconds.")
    return [(owners[0], f"Importing its code did not finish. {how} A module should only define things.")]


def inspect(payload: dict[str, Any], host: "Host") -> list[Problem]:
    """Runs in the isolated process."""
    definitions = Definitions.model_validate_json(payload["definitions"])
    return [
        problem
        for table, name in payload["owners"]
        for problem in _problems(definitions, table, name, payload["served"])
    ]


def _problems(definitions: Definitions, table: str, name: str, served: Served) -> Iterator[Problem]:
    from tickover_workers.agent import inventory
    from tickover_workers.isolation import resolve

    if table == "agents":
        references = _probe_calls(definitions.agents[name])
        for problem in inventory.problems(definitions, name, served.get(name)):
            place, _, why = problem.partition(": ")
            yield tuple(place.split(".")), why
    else:
        references = flows.references(definitions.flows[name])
    for keys, reference in references:
        try:
            if not placeholders(reference) and not callable(resolve(reference)):
                raise Invalid(f"{reference!r} is not a function.")
        except Invalid as error:
            yield (table, name, *keys), str(error)
