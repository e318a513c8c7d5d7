"""From an agent's definition to the policy of its sandbox."""

from functools import cached_property
from pathlib import Path

from tickover_workers.child.tools.context import ToolContext
from tickover_workers.process.sandbox import workspaces
from tickover_workers.process.sandbox.limits import limits_of
from tickover_workers.process.sandbox.policy import Policy
from tickover_workers.protocol.tools import GetSandboxBounds, SandboxBounds


class SandboxAccess:
    """What one attempt is granted, worked out when a tool first needs it."""

    def __init__(self, context: "ToolContext") -> None:
        self._context = context

    @property
    def workspace(self) -> Path:
        context, agent = self._context, self._context.agent
        return workspaces.prepare(
            context.folder, agent.workspace, context.task.agent, confined=agent.sandbox != "off"
        )

    @cached_property
    def bounds(self) -> SandboxBounds:
        return self._context.worker.ask(GetSandboxBounds())

    @property
    def policy(self) -> Policy:
        agent = self._context.agent
        return Policy(
            workspace=self.workspace,
            backend=agent.sandbox,
            hidden=tuple(map(Path, self.bounds.folders)),
            readable=self._context.readable,
            env=self._context.secrets,
            network=agent.network,
            closed_ports=frozenset(self.bounds.ports),
            limits=limits_of(agent),
        )
