"""Tries the Python code that the file names, in a process like the one that a worker would give it."""

from collections.abc import Mapping
from contextlib import closing

from tickover_schedules.definitions.fields import Problem
from tickover_schedules.definitions.namespace import Definitions
from tickover_store.common import logs
from tickover_workers.node.jobs import run_job
from tickover_workers.process.environment import granted
from tickover_workers.process.exits import Returned
from tickover_workers.process.forkserver import ForkServer
from tickover_workers.protocol.commands import CheckCodeJob, CodeReport, ToolsBySource

_IMPORT_SECONDS = 120.0


def try_code(
    definitions: Definitions,
    by_grant: Mapping[frozenset[str], list[tuple[str, str]]],
    served: dict[str, ToolsBySource],
    *,
    declare: bool,
) -> CodeReport:
    """One process is used for all the agents and flows that are granted the same variables."""
    logs.configure()  # what the modules print is logged, and must keep off standard output
    problems: list[Problem] = []
    tools: ToolsBySource = {}
    with closing(ForkServer(definitions.folder)) as server:
        for env, owners in by_grant.items():
            job = CheckCodeJob(definitions=definitions, owners=owners, served=served, declare=declare)
            exited = run_job(server, job, env=granted(env), timeout=_IMPORT_SECONDS)
            if isinstance(exited, Returned):
                problems += exited.value.problems
                tools |= exited.value.tools
            else:
                how = getattr(exited, "message", f"It took more than {_IMPORT_SECONDS:g} seconds.")
                why = f"Importing its code did not finish. {how} A module should only define things."
                problems.append((owners[0], why))
    return CodeReport(problems=problems, tools=tools)
