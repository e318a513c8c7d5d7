"""Tickover as `up` runs it: beat, one worker and a projector, on the embedded store."""

from typing import Any

import psutil

from benchmarks import harness
from benchmarks.harness import InstantModel
from benchmarks.model_replies import TOOL, TOOL_RESULT
from benchmarks.peers.contender import CONCURRENCY, Contender
from benchmarks.peers.work import BRIEF, INSTRUCTIONS, THOROUGH
from tickover.testing import System, wait_until
from tickover_schedules.scheduler import registration
from tickover_store.admin import health

_AGENT = """
[agents.{name}]
instructions = "{instructions}"
concurrency = 1000
hour.enabled = false
day.enabled = false
"""
_IDLE = '[agents.idle]\ninstructions = "Nothing ever happens."\n'
_FILES = {"notes.py": f'def {TOOL}(key: str, text: str) -> str:\n    return f"{TOOL_RESULT} {{key!r}}."\n'}
_ENV = {"ANTHROPIC_API_KEY": "unused", "AWS_EC2_METADATA_DISABLED": "true"}


class Tickover(Contender):
    name = "Tickover"
    settings = ""
    """More keys for both agents."""
    tools = "memory"

    def __init__(self, model: InstantModel, schedules: int = 0, concurrency: int = CONCURRENCY) -> None:
        super().__init__(model, schedules)
        self._concurrency = concurrency

    def start(self) -> None:
        brief, thorough = (
            f"{_AGENT.format(name=name, instructions=INSTRUCTIONS[name])}{self.settings}\n"
            for name in (BRIEF, THOROUGH)
        )
        config = f'{_IDLE}{brief}{thorough}tools = ["{self.tools}"]\n{self.model_table()}'
        self.system = self.cleanup.enter_context(
            System(
                config, files=_FILES, env=self.model.env | _ENV, embedded=True, concurrency=self._concurrency
            )
        )
        self.store = self.system.store
        registration.add(self.store, [f"idle-{n}" for n in range(self.schedules)], "idle", {})
        self.roles["Redis"] = int(self.store.redis.info("server")["process_id"])
        self.roles |= {process.name: process.pid for process in self.system.processes}

    def model_table(self) -> str:
        return harness.model_table(self.model)

    def submit(self, text: str, agent: str = BRIEF) -> Any:
        return self.system.submit(agent, text).id

    def result(self, handle: Any) -> object:
        task = self.system.wait(handle, timeout=600)
        return task.error or task.output

    def finished(self, handles: list[Any]) -> bool:
        return not self.store.redis.exists(*map(self.store.keys.by_state, ("queued", "running")))

    def settle(self) -> None:
        wait_until(lambda: not any(each.lag for each in health.status(self.store).projections), timeout=300)

    def cpu_by_role(self) -> dict[str, float]:
        """The worker's tree is divided into the worker, its guardian and fork server, and what they fork."""
        used = super().cpu_by_role()
        worker = psutil.Process(self.roles["worker"])
        servers = [each for guardian in worker.children() for each in (guardian, *guardian.children())]
        own, forking = (sum(sum(each.cpu_times()[:2]) for each in group) for group in ([worker], servers))
        return used | {
            "worker": own,
            "fork server": forking,
            "task processes": used["worker"] - own - forking,
        }


class FreshProcesses(Tickover):
    name = "Tickover, fresh processes"
    settings = 'process = "fresh"'


class NativeApi(Tickover):
    name = "Tickover, Anthropic's API"

    def model_table(self) -> str:
        return f'[models.default]\napi = "anthropic"\nbase_url = "{self.model.root}"\nname = "instant"\n'


class PythonTool(Tickover):
    """An operator's tool retires the process that ran it, so each task pays for a fork and a handshake."""

    name = "Tickover, a Python tool"
    tools = f"notes:{TOOL}"
