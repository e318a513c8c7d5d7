"""What each system must do to be measured, and the means to run its processes."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import psutil

from benchmarks import harness
from benchmarks.harness import InstantModel
from benchmarks.peers import work
from tickover.testing import wait_until
from tickover_store.redis.embedded import fetch

CONCURRENCY = 16
"""Tasks at once, for every system."""

_PROGRAMS = Path(__file__).parents[2] / ".venv-programs"


class Contender(ABC):
    """A running system with one worker. Tasks are submitted from this process, through its own client."""

    name: str

    def __init__(self, model: InstantModel, schedules: int = 0) -> None:
        self.model = model
        self.schedules = schedules
        """How many every-minute schedules it has, each of which finds nothing to do."""
        self.roles: dict[str, int] = {}
        """The process at the top of each of its trees."""
        self.cleanup = ExitStack()

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="tickover-bench-"))
        self.cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        try:
            self.start()
        except BaseException:
            self.cleanup.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.cleanup.close()

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def submit(self, text: str, agent: str = work.BRIEF) -> Any:
        """Returns once the task is stored."""

    @abstractmethod
    def result(self, handle: Any) -> object:
        """Waits for the task, and returns the model's text."""

    @abstractmethod
    def finished(self, handles: list[Any]) -> bool:
        """A cheap look at whether the latest tasks have stored their results."""

    def settle(self) -> None:  # noqa: B027 (most systems have none)
        """Wait for any work that follows a stored task or result."""

    def cpu_by_role(self) -> dict[str, float]:
        """Seconds so far, each with everything beneath it."""
        return {role: harness.cpu_seconds(pid) for role, pid in self.roles.items()}

    def cpu_seconds(self) -> float:
        return harness.cpu_seconds(*self.roles.values())

    def spawn(self, role: str, *command: object, env: dict[str, str] | None = None, **options: Any) -> None:
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                list(map(str, command)), env={**os.environ, **(env or {})}, stdout=log, stderr=log, **options
            )
        self.roles[role] = process.pid
        self.cleanup.callback(_end, process)

    def spawn_worker(self, module: str, address: str) -> None:
        """Run a module of this package, and wait until it has made the file `ready`."""
        ready = self.folder / "ready"
        settings = {"MODEL": self.model.url, "ADDRESS": address, "SCHEDULES": self.schedules, "READY": ready}
        env = {f"BENCH_{name}": str(value) for name, value in settings.items()}
        self.spawn("worker", sys.executable, "-m", module, env=env | self.model.env)
        try:
            wait_until(ready.exists, f"{self.name}'s worker", timeout=120)
        except TimeoutError as error:
            error.add_note((self.folder / "log").read_text()[-3000:])
            raise


def wait_for_port(port: int) -> None:
    def answers() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(answers, f"port {port}")


def program(name: str, package: str) -> Path:
    """From conda-forge, fetched once."""
    path = _PROGRAMS / package / "bin" / name
    if not path.exists():
        command = [
            sys.executable,
            "-P",
            fetch.__file__,
            _PROGRAMS / package,
            _PROGRAMS / "downloads",
            package,
        ]
        subprocess.run(command, check=True)
    return path


def _end(process: "subprocess.Popen[bytes]") -> None:
    family = harness.tree(process.pid)
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(3)
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
