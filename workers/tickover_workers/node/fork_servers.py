"""What one worker's machine brings to the definitions: the operator's folder, and a warm fork server."""

import threading
from collections.abc import Iterator
from pathlib import Path

from tickover_schedules.definitions import flows, prices
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.definitions.tools import is_code
from tickover_schedules.scheduler.catalog import DefinitionsVersion
from tickover_store.redis.store import Store
from tickover_workers.node.sandbox_bounds import store_ports
from tickover_workers.process.forkserver import ForkServer

_WORKSPACE_GROUPS = {"files", "shell", "http", "skills", "toolsmith"}


def folder_for(own: Path, definitions: Definitions) -> Path:
    """This machine's folder, unless it has no file and the one that was applied from is here."""
    applied = Path(definitions.folder or own)
    return own if (own / "tickover.toml").exists() or not applied.is_dir() else applied


class ForkServerCache:
    """Keeps one warm fork server, for the definitions as they were last applied."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._own = folder
        self._lock = threading.Lock()
        self._version: str | None = None
        self._folder = folder
        self._server: ForkServer | None = None

    def folder(self, applied: DefinitionsVersion) -> Path:
        return (
            self._folder if applied.version == self._version else folder_for(self._own, applied.definitions)
        )

    def fork_server(self, applied: DefinitionsVersion) -> ForkServer:
        """A new one for each `apply`, which is how the operator's modules are loaded again."""
        with self._lock:
            if self._server is None or applied.version != self._version:
                if self._server:
                    self._server.retire()
                definitions = applied.definitions
                for model in definitions.models.values():
                    prices.tiers(model)  # loads their data before a task has to wait for it
                self._folder, self._version = self.folder(applied), applied.version
                self._server = ForkServer(
                    self._folder, _warm(self._store, definitions), _modules(definitions)
                )
            return self._server

    def close(self) -> None:
        with self._lock:
            if self._server:
                self._server.close()


def _warm(store: Store, definitions: Definitions) -> Iterator[str]:
    """What the fork server calls or imports before its first fork: only what these definitions can need."""
    agents = definitions.agents.values()
    yield "tickover_workers.child.warmup:warm memory people delegate"
    if any(_WORKSPACE_GROUPS.intersection(agent.tool_sources()) for agent in agents):
        yield "tickover_workers.child.toolsmith.warmup:warm"
        yield "tickover_workers.child.warmup:warm files shell http toolsmith"
    own = {source.partition(":")[0] for agent in agents for source in filter(is_code, agent.tool_sources())}
    yield f"tickover_workers.child.tools.docstrings:warm {' '.join(sorted(own))}"
    if any(agent.skills for agent in agents):
        yield "tickover_workers.child.groups.skills:warm"
    sandboxed = {"shell", "skills", "toolsmith"}
    online = (agent for agent in agents if agent.network and agent.sandbox != "off")
    for backend in {agent.sandbox for agent in online if sandboxed & {*agent.tool_sources()}}:
        ports = " ".join(map(str, store_ports(store)))
        yield f"tickover_workers.process.sandbox.preparing:warm_ports {backend} {ports}"
    if any(agent.second.probes for agent in agents):
        yield "tickover_workers.child.probes.looks:warm"
    for api in sorted({model.api for model in definitions.models.values()} - {"chat"}):
        yield f"tickover_workers.llm.client:warm {api}"
    if definitions.mcp:
        yield "tickover_workers.child.groups.mcp:warm"
    if definitions.flows:
        yield "tickover_workers.child.flows.entry"


def _modules(definitions: Definitions) -> Iterator[str]:
    for agent in definitions.agents.values():
        output = agent.output if isinstance(agent.output, str) else None
        named = [*agent.tool_sources(), agent.runner, output, *(probe.call for probe in agent.second.probes)]
        yield from (
            name for name in named if name and ":" in name and not name.startswith("mcp:") and "$" not in name
        )
    for flow in definitions.flows.values():
        yield from flows.modules(flow)
