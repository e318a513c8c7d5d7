"""Tickover as `up` runs it: beat, one worker and a projector, on the embedded store."""

from typing import Any

from benchmarks import harness
from benchmarks.harness import InstantModel
from benchmarks.peers.contender import CONCURRENCY, Contender
from tickover.testing import System
from tickover_schedules.scheduler import registration

CONFIG = """
[agents.bench]
instructions = "Answer in one word."
concurrency = 1000
hour.enabled = false
day.enabled = false

[agents.idle]
instructions = "Nothing ever happens."
"""


class Tickover(Contender):
    name = "Tickover"

    def __init__(self, model: InstantModel, schedules: int = 0, concurrency: int = CONCURRENCY) -> None:
        super().__init__(model, schedules)
        self._concurrency = concurrency

    def start(self) -> None:
        config = CONFIG + harness.model_table(self.model)
        self.system = self.cleanup.enter_context(System(config, embedded=True, concurrency=self._concurrency))
        self.store = self.system.store
        registration.add(self.store, [f"idle-{n}" for n in range(self.schedules)], "idle", {})
        server = int(self.store.redis.info("server")["process_id"])
        self.pids += [server, self.system.beat.pid, self.system.worker.pid, self.system.projector.pid]

    def submit(self, text: str) -> Any:
        return self.system.submit("bench", text).id

    def result(self, handle: Any) -> object:
        return self.system.wait(handle, timeout=600).output

    def finished(self, handles: list[Any]) -> bool:
        return not self.store.redis.exists(*map(self.store.keys.by_state, ("queued", "running")))
