"""The worker's handle on a fork server."""

import json
import math
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tickover_store.common.resources import allow_open_files
from tickover_workers.process import environment, trees, wire
from tickover_workers.process.connection import ChildConnection, Serve, Unresponsive
from tickover_workers.process.exits import NotStarted, ProcessExit, Stopped, StopSignal, TimedOut
from tickover_workers.process.output import OutputLog

_START_SECONDS = 60.0
"""Added to a job's timeout before its server counts as frozen: the server may still be warming up."""


class ForkServer:
    """Runs functions in processes of their own. It is thread-safe, and warms up in the background.

    `warm` names our own functions ("module:function word...") to call, or modules to import, before any fork.
    `modules` names the operator's, which are found in `folder` or among the installed packages.
    """

    def __init__(
        self, folder: str | Path | None, warm: Iterable[str] = (), modules: Iterable[str] = ()
    ) -> None:
        self._folder = str(Path(folder).resolve()) if folder and Path(folder).is_dir() else None
        self._warm = list(warm)
        self._modules = list(dict.fromkeys(name.partition(":")[0] for name in modules))
        self._lock = threading.Lock()
        self._closed = StopSignal()
        self._retired = False
        self._running = 0
        allow_open_files(65536)  # each process holds three descriptors in the worker
        self._process: _GuardianProcess | None = _GuardianProcess(self._folder, self._warm, self._modules)

    def run(
        self,
        entry: str,
        payload: object = None,
        *,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        memory_limit: int | None = None,
        serve: Serve | None = None,
        stop: StopSignal | None = None,
        secrets: Iterable[str] = (),
    ) -> ProcessExit[Any]:
        """Call `entry(payload, channel)` in a new process, answering its calls with `serve(name, arguments)`.

        If `payload` is a function, it is called to make the payload while the process is being forked.
        The values of `env` and `secrets` are masked in what it prints and raises. An expected error in
        `serve` is raised again in the process; LeaseLost or an unexpected one kills it and is raised here.
        """
        env = dict(env or {})
        connection = ChildConnection(serve, OutputLog("task.printed", [*env.values(), *secrets]))
        with self._lock:
            self._running += 1
        try:
            with self._closed.calling(connection.stop), (stop or StopSignal()).calling(connection.stop):
                if self._closed.is_set() or (stop and stop.is_set()):
                    return Stopped()
                return self._follow(connection, (entry, payload, env), timeout, memory_limit)
        finally:
            connection.close()
            with self._lock:
                self._running -= 1
            if self._retired:
                self.retire()

    def retire(self) -> None:
        """End the server once its jobs have ended. A job that comes late is still served."""
        with self._lock:
            self._retired = True
            if not self._running and self._process:
                self._process.release()
                self._process = None

    def close(self) -> None:
        """Stop every job, and return when no process is left."""
        self._closed.set()
        with self._lock:
            process, self._process = self._process, None
        if process:
            process.end()

    def _follow(
        self,
        connection: ChildConnection,
        job: tuple[str, object, dict[str, str]],
        timeout: float | None,
        memory_limit: int | None,
    ) -> ProcessExit[Any]:
        request = wire.REQUEST.pack(0 if timeout is None else max(timeout, 1e-6), memory_limit or 0)
        try:
            process = self._request(request, connection.far_ends)
        except OSError as error:
            return NotStarted(f"The fork server could not be started: {error}.")
        if process is None:
            return Stopped()
        connection.close_far_ends()
        entry, payload, env = job
        connection.send(entry, payload() if callable(payload) else payload, env)
        try:
            return connection.finish(time.monotonic() + (timeout or math.inf) + _START_SECONDS)
        except Unresponsive:
            process.kill()
            return TimedOut()

    def _request(self, request: bytes, fds: list[int]) -> "_GuardianProcess | None":
        with self._lock:
            if self._closed.is_set():
                return None
            if self._process:
                with suppress(OSError):
                    socket.send_fds(self._process.requests, [request], fds)
                    return self._process
                self._process.kill()
                self._process.release()
                self._process = None
            self._process = _GuardianProcess(self._folder, self._warm, self._modules)
            socket.send_fds(self._process.requests, [request], fds)
            return self._process


class _GuardianProcess:
    """The guardian, and through it everything beneath."""

    def __init__(self, folder: str | None, warm: list[str], modules: list[str]) -> None:
        self.requests, requests = socket.socketpair()
        self.requests.settimeout(_START_SECONDS)
        self._lifeline, lifeline = socket.socketpair()
        with requests, lifeline:
            fds = {"requests": requests.fileno(), "lifeline": lifeline.fileno()}
            settings = json.dumps({"folder": folder, "warm": warm, "modules": modules, **fds})
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-m", "tickover_workers.process.guardian", settings],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=folder if folder and Path(folder).is_dir() else None,
                env=environment.clean(),
                pass_fds=list(fds.values()),
                start_new_session=True,  # Ctrl-C is for the worker, which may want to let jobs finish
            )
        threading.Thread(target=self._log_and_reap, name="fork-server-output", daemon=True).start()

    def release(self) -> None:
        self._lifeline.close()
        self.requests.close()

    def end(self) -> None:
        self.release()
        try:
            self._popen.wait(2)
        except subprocess.TimeoutExpired:
            self.kill()
            self._popen.wait()

    def kill(self) -> None:
        if self._popen.poll() is None:
            trees.kill(self._popen.pid)

    def _log_and_reap(self) -> None:
        assert self._popen.stdout
        output = OutputLog("fork_server.printed")
        with self._popen.stdout as pipe:
            while data := os.read(pipe.fileno(), 1 << 16):
                output.feed(data)
        output.flush()
        self._popen.wait()
