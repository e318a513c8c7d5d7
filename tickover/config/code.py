"""Tries the Python code that the file names, in a process like the one that a worker would give it."""

from pathlib import Path
from typing import TYPE_CHECKING

from tickover.config.loading import refuse
from tickover_schedules.definitions import flows
from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.fields import Problem
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.definitions.tools import GROUPS, MCP

if TYPE_CHECKING:
    from tickover_workers.process.forkserver import ForkServer
    from tickover_workers.protocol.commands import McpToolNames

_IMPORT_SECONDS = 120.0


def check_code(file: Path, definitions: Definitions, served: "McpToolNames | None" = None) -> None:
    """Raises Invalid unless every "module:name" loads, and every name in `approve` is a tool."""
    served = served or {}
    by_grant: dict[frozenset[str], list[tuple[str, str]]] = {}
    for name, agent in definitions.agents.items():
        if agent.runner or agent.probe_calls() or _has_own_tools(agent) or name in served:
            by_grant.setdefault(frozenset(agent.env), []).append(("agents", name))
    for name, flow in definitions.flows.items():
        if flows.references(flow):
            by_grant.setdefault(frozenset(getattr(flow, "env", ())), []).append(("flows", name))
    if not by_grant:
        return
    from tickover_store.common import logs
    from tickover_workers.process.forkserver import ForkServer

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


def _try(
    server: "ForkServer",
    definitions: Definitions,
    env: frozenset[str],
    owners: list[tuple[str, str]],
    served: "McpToolNames",
) -> list[Problem]:
    from tickover_workers.node.jobs import run_job
    from tickover_workers.process.environment import granted
    from tickover_workers.process.exits import Returned
    from tickover_workers.protocol.commands import CheckCodeJob

    job = CheckCodeJob(definitions=definitions, owners=owners, served=served)
    exited = run_job(server, job, env=granted(env), timeout=_IMPORT_SECONDS)
    if isinstance(exited, Returned):
        return exited.value
    how = getattr(exited, "message", f"It took more than {_IMPORT_SECONDS:g} seconds.")
    return [(owners[0], f"Importing its code did not finish. {how} A module should only define things.")]
