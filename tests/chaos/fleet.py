"""The system under test: the real commands on three hosts, and Redis as store/redis.conf sets it up."""

import os
import shutil
import sys
import time
from pathlib import Path

from tests.chaos import network
from tests.fleet.servers import until
from tickover.config.loading import load
from tickover.testing import Process
from tickover_schedules.scheduler import registration
from tickover_store.redis.embedded import find_server
from tickover_store.redis.store import Store
from tickover_store.tasks import workers

PLACES = {"worker": (0, 1, 2), "beat": (0, 1), "projector": (1, 2)}
LEASE_SECONDS = 3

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
idle_timeout = "5s"

[agents.shop]
instructions = "Charge each order once."
tools = ["shop:charge", "shop:ship"]
concurrency = 20
max_attempts = 50

[agents.watch]
instructions = "Take note of signals."
tools = []
max_attempts = 50

[agents.pulse]
instructions = "Tick in every slot."
tools = []
max_attempts = 50
minute.wake = "always"
"""


class Fleet:
    def __init__(self, folder: Path, model_url: str) -> None:
        self.folder = folder
        self.hosts = [network.Host(number) for number in (1, 2, 3)]
        self.store = Store(f"redis://:chaos@{network.driver_address('store')}")
        self.crashes: list[str] = []
        self.effects = folder / "effects.txt"
        self.effects.touch()
        shutil.copy(_HERE / "shop.py", folder)
        (folder / "tickover.toml").write_text(_FILE.format(lease=LEASE_SECONDS, model=model_url))

        settings = _HERE.parents[1] / "store" / "redis.conf"
        self._redis = self._process("redis", [str(find_server()), str(settings), "--requirepass", "chaos"])
        self._roles = {
            (role, place): self._process(
                f"{role}-host{place + 1}", [*self.hosts[place].enter, sys.executable, "-m", "tickover", role]
            )
            for role, places in PLACES.items()
            for place in places
        }

    def start(self) -> None:
        self._redis.start()
        until(self.store.now)
        registration.apply(self.store, load(self.folder / "tickover.toml"))
        for role in self._roles.values():
            role.start()
        until(lambda: len(workers.live(self.store)) == len(PLACES["worker"]))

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

    def _process(self, name: str, command: list[str]) -> Process:
        env = {
            name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ
        }
        env["TICKOVER_REDIS_URL"] = self.store.url
        return Process(name, command, folder=self.folder, env=env, log_file=self.folder / f"{name}.log")
