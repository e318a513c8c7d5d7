"""A real process that a test can stop, kill, freeze and start again."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from tickover.testing.waiting import wait_until


class Process:
    """One role, or Redis. Its output from every start is in `log`."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        *,
        folder: Path,
        env: Mapping[str, str],
        log_file: Path,
        ready: Callable[["Process"], object] = lambda process: True,
    ) -> None:
        self.name = name
        self._command = command
        self._folder = folder
        self._env = env
        self._log_file = log_file
        self._ready = ready
        self._popen: subprocess.Popen[bytes] | None = None
        self._tether: subprocess.Popen[bytes] | None = None

    def __repr__(self) -> str:
        return f"<{self.name}, {f'pid {self.pid}' if self.alive else 'not running'}>"

    @property
    def pid(self) -> int:
        return self._started.pid

    @property
    def alive(self) -> bool:
        return self._popen is not None and self._popen.poll() is None

    @property
    def log(self) -> str:
        return self._log_file.read_text(errors="replace") if self._log_file.exists() else ""

    def start(self, *, wait: bool = True) -> Self:
        """Start it if it is not running, and by default wait until it is at work."""
        if not self.alive:
            self.kill()
            with self._log_file.open("ab") as log:
                self._popen = subprocess.Popen(
                    self._command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self._folder,
                    env=self._env,
                    process_group=0,
                )
            # Should the test run itself be killed, this reads the end of its pipe and kills the group.
            self._tether = subprocess.Popen(
                ["/bin/sh", "-c", "trap '' HUP; read _; kill -KILL 0"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=self.pid,
            )
        return self.wait_ready() if wait else self

    def wait_ready(self) -> Self:
        wait_until(self._is_ready, f"{self.name} to start")
        return self

    def stop(self, *, timeout: float = 60) -> int:
        """Send SIGTERM, and return the exit status."""
        self.signal(signal.SIGTERM)
        self.thaw()
        return self.wait(timeout=timeout)

    def kill(self) -> None:
        """Send SIGKILL to this process alone, as the kernel would. What it started must end by itself."""
        if self._popen:
            self._popen.kill()
            self.wait()

    def restart(self) -> Self:
        """Kill it and start it again."""
        self.kill()
        return self.start()

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)
        wait_until(
            lambda: psutil.Process(self.pid).status() == psutil.STATUS_STOPPED, f"{self.name} to freeze"
        )

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def signal(self, number: int) -> None:
        self._started.send_signal(number)

    def wait(self, *, timeout: float = 60) -> int:
        status = self._started.wait(timeout)
        if tether := self._tether:
            self._tether = None
            tether.kill()
            tether.communicate()
        return status

    def descendants(self) -> list[psutil.Process]:
        """Every living process beneath this one."""
        with suppress(psutil.NoSuchProcess):
            return living(psutil.Process(self.pid).children(recursive=True)) if self.alive else []
        return []

    @property
    def _started(self) -> "subprocess.Popen[bytes]":
        if not self._popen:
            raise RuntimeError(f"{self.name} has not been started.")
        return self._popen

    def _is_ready(self) -> object:
        if not self.alive:
            raise RuntimeError(f"{self.name} exited with status {self.wait()}:\n{self.log[-4000:]}")
        return self._ready(self)


def living(processes: Sequence[psutil.Process | int]) -> list[psutil.Process]:
    """Those that still run. A zombie does not: in a container, nobody may ever reap it."""
    found = []
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(each) if isinstance(each, int) else each
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def with_variable(name: str, value: str) -> list[psutil.Process]:
    """The processes that were started with this in their environment, whoever their parent is now."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid != os.getpid() and (process := psutil.Process(pid)).environ().get(name) == value:
                found.append(process)
    return living(found)
