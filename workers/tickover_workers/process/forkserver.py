"""The worker's handle on a fork server."""

import json
import math
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tickover_store.common.resources import allow_open_files
from tickover_workers.process import environment, trees, wire
from tickover_workers.process.connection import ChildConnection, Serve, Unresponsive
from tickover_workers.process.exits import Crashed, NotStarted, ProcessExit, Stopped, StopSignal, TimedOut
from tickover_workers.process.idle import IdleProcesses
from tickover_workers.process.output import OutputLog

_START_SECONDS = 60.0
"""Added to a job's timeout before its server counts as frozen: the server may still be warming up."""


class _JobRequest(NamedTuple):
    """One call of `ForkServer.run`."""

    entry: str
    payload: Callable[[], object]
    env: dict[str, str]
    secrets: tuple[str, ...]
    timeout: float | None
    memory_limit: int | None
    serve: Serve | None
    key: Hashable
    """Which jobs may share a process, one after another. None, if this one may not."""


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
        self.idle = IdleProcesses()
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
        reuse: Hashable = None,
    ) -> ProcessExit[Any]:
        """Call `entry(payload, channel)` in a process, answering its calls with `serve(name, arguments)`.

        If `payload` is a function, it is called to make the payload while the process is being forked.
        The values of `env` and `secrets` are masked in what it prints and raises. An expected error in
        `serve` is raised again in the process; LeaseLost or an unexpected one kills it and is raised here.

        The process is new, unless an idle one has served the same `reuse`, secrets and memory limit.
        """
        env, secrets = dict(env or {}), tuple(secrets)
        key = None if reuse is None else (reuse, *env.items(), secrets, memory_limit)
        make = cache(payload) if callable(payload) else lambda: payload
        job = _JobRequest(entry, make, env, (*env.values(), *secrets), timeout, memory_limit, serve, key)
        stop = stop or StopSignal()
        with self._lock:
            self._running += 1
        try:
            if idle := key and self.idle.take(key):
                exited = self._run_in(idle, job, stop)
                if idle.heard or not isinstance(exited, Crashed):  # or else it died while it waited
                    return exited
            return self._run_in(ChildConnection(), job, stop)
        finally:
            with self._lock:
                self._running -= 1
            if self._retired:
                self.retire()

    def retire(self) -> None:
        """End the server once its jobs have ended. A job that comes late is still served."""
        self.idle.close()
        with self._lock:
            self._retired = True
            if not self._running and self._process:
                self._process.release()
                self._process = None

    def close(self) -> None:
        """Stop every job, and return when no process is left."""
        self._closed.set()
        self.idle.close()
        with self._lock:
            process, self._process = self._process, None
        if process:
            process.end()

    def _run_in(self, connection: ChildConnection, job: _JobRequest, stop: StopSignal) -> ProcessExit[Any]:
        exited: ProcessExit[Any] = Stopped()
        began = time.monotonic()
        connection.begin(job.serve, job.secrets)
        try:
            with self._closed.calling(connection.stop), stop.calling(connection.stop):
                if not (self._closed.is_set() or stop.is_set()):
                    exited = self._follow(connection, job)
        finally:
            # Near its deadline, the server may be about to kill it.
            in_time = time.monotonic() - began < (job.timeout or math.inf) / 2
            if job.key and in_time and connection.rest():
                self.idle.keep(job.key, connection)
            else:
                connection.close()
        return exited

    def _follow(self, connection: ChildConnection, job: _JobRequest) -> ProcessExit[Any]:
        if connection.is_new:
            try:
                process = self._request(wire.limits(job.timeout, job.memory_limit), connection.far_ends)
            except OSError as error:
                return NotStarted(f"The fork server could not be started: {error}.")
            if process is None:
                return Stopped()
            connection.close_far_ends()
        else:
            process = self._process
            connection.limit(job.timeout, job.memory_limit)
        connection.send(job.entry, job.payload(), job.env, job.key is not None)
        try:
            return connection.finish(time.monotonic() + (job.timeout or math.inf) + _START_SECONDS)
        except Unresponsive:
            if process:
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
