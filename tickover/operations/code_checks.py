"""Finds the agents and flows that name Python code, and has that code tried."""

from pathlib import Path

from tickover.config.loading import refuse
from tickover_schedules.definitions import flows
from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.definitions.tools import GROUPS, MCP


def check_code(
    file: Path, definitions: Definitions, served: dict[str, dict[str, list[str]]] | None = None
) -> None:
    """Raises Invalid unless every "module:name" loads, and every name in `approve` is a tool.

    `served` has the names of MCP servers' tools, by agent and then by the entry in its `tools`.
    """
    served = served or {}
    by_grant: dict[frozenset[str], list[tuple[str, str]]] = {}
    for name, agent in definitions.agents.items():
        if (
            agent.runner
            or isinstance(agent.output, str)
            or agent.probe_calls()
            or _has_own_tools(agent)
            or name in served
        ):
            by_grant.setdefault(frozenset(agent.env), []).append(("agents", name))
    for name, flow in definitions.flows.items():
        if flows.references(flow):
            by_grant.setdefault(frozenset(getattr(flow, "env", ())), []).append(("flows", name))
    if not by_grant:
        return

    from tickover_workers.node.code_checks import problems_in  # noqa: PLC0415 (a file that names no code needs no process)

    problems = problems_in(definitions, by_grant, served)
    if problems:
        raise refuse(file, problems)


def _has_own_tools(agent: Agent) -> bool:
    return any(source not in GROUPS and not source.startswith(MCP) for source in agent.tool_sources())
