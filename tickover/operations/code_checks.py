"""Finds the agents and flows that name Python code or skills, and has those tried."""

from pathlib import Path
from typing import TYPE_CHECKING

from tickover.config.loading import refuse
from tickover_schedules.definitions import flows
from tickover_schedules.definitions.fields import Problem
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.definitions.tools import is_code

if TYPE_CHECKING:
    from tickover_workers.child.skills import SkillCatalog
    from tickover_workers.protocol.commands import ToolsBySource


def skill_catalogs(folder: Path, definitions: Definitions) -> "dict[str, SkillCatalog]":
    """Of each agent that has skills."""
    skilled = {name: agent for name, agent in definitions.agents.items() if agent.skills}
    if not skilled:
        return {}
    from tickover_workers.child.skills import discover  # noqa: PLC0415 (a file without skills needs no YAML)

    return {name: discover(folder, name, agent) for name, agent in skilled.items()}


def check_code(
    file: Path,
    definitions: Definitions,
    served: "dict[str, ToolsBySource] | None" = None,
    *,
    declare: bool = False,
) -> "ToolsBySource":
    """Raises Invalid unless every "module:name" and every skill loads, and every name in `approve` is a tool.

    `served` has the tools of MCP servers, by agent. With `declare`, it returns the operator's tools.
    """
    problems: list[Problem] = [
        (("agents", name, "skills"), why)
        for name, catalog in skill_catalogs(file.parent, definitions).items()
        for why in (*catalog.missing, *catalog.broken)
    ]
    served = served or {}
    by_grant: dict[frozenset[str], list[tuple[str, str]]] = {}
    for name, agent in definitions.agents.items():
        if (
            agent.runner
            or isinstance(agent.output, str)
            or agent.probe_calls()
            or any(map(is_code, agent.tool_sources()))
            or name in served
        ):
            by_grant.setdefault(frozenset(agent.env), []).append(("agents", name))
    for name, flow in definitions.flows.items():
        if flows.references(flow):
            by_grant.setdefault(frozenset(getattr(flow, "env", ())), []).append(("flows", name))
    tools = {}
    if by_grant:
        from tickover_workers.node.code_checks import try_code  # noqa: PLC0415 (a file that names no code needs no process)

        report = try_code(definitions, by_grant, served, declare=declare)
        problems, tools = problems + report.problems, report.tools
    if problems:
        raise refuse(file, problems)
    return tools
