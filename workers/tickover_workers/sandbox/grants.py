"""From an agent's definition to the policy of its sandbox."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, cast

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.namespace import Definitions
from tickover_workers.sandbox import workspaces
from tickover_workers.sandbox.policy import Limits, Policy

if TYPE_CHECKING:
    from tickover_store.redis.store import Store
    from tickover_workers.tools.scope import Scope


class Bounds(TypedDict):
    """What only the worker knows of the things to keep out of reach."""

    folders: list[str]
    ports: list[int]


def bounds(store: "Store", definitions: Definitions, folder: Path) -> Bounds:
    named = {agent.workspace for agent in definitions.agents.values()} | {definitions.store.archive}
    folders = {folder, *(folder / Path(name).expanduser() for name in named if name)}
    return Bounds(folders=sorted(map(str, folders)), ports=_ports(store))


def warming(store: "Store", definitions: Definitions) -> Iterator[str]:
    """What a fork server should call, for the agents whose sandboxes have the network."""
    online = (agent for agent in definitions.agents.values() if agent.network and agent.sandbox != "off")
    for backend in {agent.sandbox for agent in online if {"shell", "toolsmith"} & {*agent.tool_sources()}}:
        yield " ".join([f"{__package__}.orders:warm_ports", backend, *map(str, _ports(store))])


def _ports(store: "Store") -> list[int]:
    from tickover_store.redis import connection  # a task's process has no use for a Redis client

    return sorted({port for url in {store.url, store.broker_url} for port in connection.ports(url)})


def limits(agent: Agent) -> Limits:
    """Below the attempt's own, so that a runaway program costs one call and not the attempt."""
    asked = agent.sandbox_limits
    memory = min(asked.memory, agent.memory_limit // 2) if agent.memory_limit else asked.memory
    return Limits(min(asked.time, agent.timeout / 2), memory, asked.processes, asked.output)


class Grants:
    """What one run is granted, worked out when a tool first needs it."""

    def __init__(self, scope: "Scope") -> None:
        self._scope = scope

    @property
    def workspace(self) -> Path:
        scope, agent = self._scope, self._scope.agent
        return workspaces.prepare(
            scope.folder, agent.workspace, scope.task.agent, confined=agent.sandbox != "off"
        )

    @cached_property
    def bounds(self) -> Bounds:
        return cast("Bounds", self._scope.host.call("sandbox.bounds"))

    @property
    def policy(self) -> Policy:
        agent = self._scope.agent
        return Policy(
            workspace=self.workspace,
            backend=agent.sandbox,
            hidden=tuple(map(Path, self.bounds["folders"])),
            env=self._scope.secrets,
            network=agent.network,
            closed_ports=frozenset(self.bounds["ports"]),
            limits=limits(agent),
        )
