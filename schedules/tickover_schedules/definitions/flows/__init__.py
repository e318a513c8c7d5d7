"""The `[flows.*]` tables of tickover.toml: what each kind of flow may say, and what makes one unsound."""

from tickover_schedules.definitions.flows.checks import (
    members,
    modules,
    needed_by,
    problems,
    references,
    warnings,
)
from tickover_schedules.definitions.flows.kinds import Edge, Flow, Graph, Node, Runner, Swarm, parse
from tickover_schedules.definitions.flows.sop import Sop, inline_files

__all__ = [
    "Edge",
    "Flow",
    "Graph",
    "Node",
    "Runner",
    "Sop",
    "Swarm",
    "inline_files",
    "members",
    "modules",
    "needed_by",
    "parse",
    "problems",
    "references",
    "warnings",
]
