"""The system under test: the real commands on three hosts, and Redis as store/redis.conf sets it up."""

import os
import sys
import time
from pathlib import Path

from tests.chaos import network
from tests.fleet.servers import until
from tickover.config.loading import load
from tickover.testing import Process, ScriptedModel
from tickover_schedules.scheduler import registration
from tickover_store.admin import health
from tickover_store.redis.embedded import find_server
from tickover_store.redis.store import Store
from tickover_store.tasks import records, workers

PLACES = {"worker": (0, 1, 2), "beat": (0, 1), "projector": (1, 2)}
LEASE_SECONDS = 3
MODEL_KEY = "key-of-the-scripted-model"
NAMING_SECONDS = 60

_AIM_SECONDS = 4
_HERE = Path(__file__).parent
_FILE = """
[clock]
second = "250ms"
minute = "1s"
hour = "5s"
day = "20s"

[store]
lease = {lease}
backoff = "100ms"
grace = "1s"
archive = "archive"

[models.default]
base_url = "{model}"
name = "scripted"
api_key_env = "MODEL_KEY"
idle_timeout = "5s"

[agents.shop]
instructions = "Charge each order once."
tools = ["shop:charge", "shop:ship"]
concurrency = 30

[agents.watch]
instructions = "Take note of signals."
tools = []

[agents.pulse]
instructions = "Tick in every slot."
tools = ["shop:ship"]
minute.wake = "always"
"""


class Fleet:
    def __init__(self, folder: Path, model: ScriptedModel) -> None:
        self.model = model
        self.named: list[tuple[str, float | None]] = []
        """Each problem that a fault should cause, and after how many seconds `status` named it."""
        self.folder = folder
        self.hosts = [network.Host(number) for number in (1, 2, 3)]
        self.store = Store(f"redis://:chaos@{network.driver_address('store')}")
        self.crashes: list[str] = []
        self.effects = folder / "effects.txt"
        self.effects.touch()
        (folder / "tickover.toml").write_text(_FILE.format(lease=LEASE_SECONDS, model=model.url))

        settings = _HERE.parents[1] / "store" / "redis.conf"
        self._redis = self._process("redis", [str(find_server()), str(settings), "--requirepass", "chaos"])
        self._roles = {
            (role, place): self.role(role, place) for role, places in PLACES.items() for place in places
        }

    def start(self) -> None:
        self._redis.start()
        until(self.store.now)
        self.deploy()
        for role in self._roles.values():
            role.start()
        until(lambda: len(workers.live(self.store)) == len(PLACES["worker"]))
        until(lambda: records.find(self.store, agent="pulse", state="done"))

    def deploy(self, first_line: str = "") -> None:
        """Put the tools on every host, and apply."""
        draft = self.folder / "shop.new"
        draft.write_text(f"{first_line}\n{(_HERE / 'shop.py').read_text()}")
        draft.replace(self.folder / "shop.py")
        until(lambda: registration.apply(self.store, load(self.folder / "tickover.toml")))

    def role(self, role: str, place: int, *, key: str = MODEL_KEY) -> Process:
        name = f"{role}-host{place + 1}{'' if key == MODEL_KEY else '-misconfigured'}"
        command = [*self.hosts[place].enter, sys.executable, "-m", "tickover", role]
        return self._process(name, command, MODEL_KEY=key)

    def await_problem(self, kind: str, words: str = "") -> None:
        """Returns when `status` names it, or when it has failed to in time."""

        def is_named() -> bool:
            time.sleep(0.25)
            return any(each.kind == kind and words in each.text for each in health.status(self.store).details)

        began = time.monotonic()
        try:
            until(is_named, timeout=NAMING_SECONDS)
            self.named.append((kind, time.monotonic() - began))
        except TimeoutError:
            self.named.append((kind, None))

    def processes(self, target: str, host: int = 0) -> list[Process]:
        """A role on one host, or "host", "redis" or "everything". It notes any that ended by itself."""
        found = [self._redis] if target in ("redis", "everything") else []
        for (role, place), process in self._roles.items():
            if target == "everything" or (place == host and target in (role, "host")):
                found.append(process)
        for process in found:
            if not process.alive:
                self.crashes.append(f"{process.name} exited by itself, with status {process.wait()}.")
                process.start(wait=False)
        return found

    def await_charge(self, host: int) -> None:
        """Returns when a charge has just taken effect there and is not yet journalled, or after a while."""
        wanted, deadline = f"{self.hosts[host].name} charge", time.monotonic() + _AIM_SECONDS
        with self.effects.open() as effects:
            effects.seek(0, os.SEEK_END)
            while wanted not in effects.read() and time.monotonic() < deadline:
                time.sleep(0.01)

    def kill_roles(self) -> None:
        for process in self.processes("everything")[1:]:
            process.kill()

    def _process(self, name: str, command: list[str], **more: str) -> Process:
        env = {
            name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ
        }
        env["TICKOVER_REDIS_URL"] = self.store.url
        return Process(
            name, command, folder=self.folder, env=env | more, log_file=self.folder / f"{name}.log"
        )
