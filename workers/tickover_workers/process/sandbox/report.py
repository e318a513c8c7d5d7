"""What confines an agent on this machine, found by starting a sandbox."""

import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from tickover_schedules.definitions.namespace import Definitions
from tickover_store.model.errors import Refused
from tickover_workers.process.sandbox import launch, workspaces
from tickover_workers.process.sandbox.limits import limits_of
from tickover_workers.process.sandbox.policy import Backend, Policy, SandboxResult

_UNCONFINED = (
    'sandbox = "off": its commands and written tools can read and change whatever the worker can, '
    "and reach Redis and the network."
)


@dataclass(frozen=True)
class SandboxReport:
    """Which sandbox an agent gets here, and which of its promises that cannot keep."""

    backend: Backend | None
    summary: str
    gaps: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why its calls would be refused."""


def inspect(definitions: Definitions, name: str, folder: Path) -> SandboxReport | None:
    """None for an agent that runs nothing in a sandbox."""
    agent = definitions.agents[name]
    sources = agent.tool_sources()
    try:
        if agent.sandbox != "off" and {"files", "shell", "skills", "toolsmith"}.intersection(sources):
            workspaces.check(folder, workspaces.locate(folder, agent.workspace, name))
        if not {"shell", "skills", "toolsmith"}.intersection(sources):
            return None
        trial = _trial(agent.sandbox, agent.network)
    except Refused as error:
        return SandboxReport(None, "refused", problem=str(error))
    limits = limits_of(agent)
    each = f"each call gets {limits.time:g} s, {limits.memory >> 20:,} MiB and {limits.processes} processes"
    if trial.backend == "off":
        return SandboxReport("off", f"off; {each}", [_UNCONFINED])
    network = "with the network" if agent.network else "no network"
    return SandboxReport(trial.backend, f"{trial.backend}, {network}; {each}", list(trial.gaps))


@cache
def _trial(backend: Backend | Literal["auto"], network: bool) -> SandboxResult:
    with tempfile.TemporaryDirectory() as workspace:
        finished = launch.run(Policy(Path(workspace).resolve(), backend, network=network), ["true"])
    if finished.status:
        raise Refused(f"{finished.backend} starts here, but cannot run a program: {finished.output.strip()}")
    return finished
