"""The process that the worker starts. It warms up once, then keeps a fork server running beneath it.

It never runs the operator's code, so it is always there to kill what a dead server or worker left.
"""

import gc
import io
import json
import os
import select
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tickover_workers.process import forked, modules, trees, wire
from tickover_workers.process.server import ForkLoop
from tickover_workers.process.wakeups import Wakeups

_PATIENCE = 2.0
"""How long jobs wait for the operator's modules to load. After that a server without them stands in."""

_IMPORT_SECONDS = 60.0


@dataclass
class _ServerProcess:
    """A fork server, as its guardian sees it."""

    pid: int
    line: socket.socket
    """It names each module before importing it, then sends an empty line. A byte from us retires it."""
    modules: list[str]
    importing: str = ""
    since: float = field(default_factory=time.monotonic)
    heard: wire.LineSplitter = field(default_factory=wire.LineSplitter)


class Guardian:
    """Keeps a fork server running, and replaces it when it dies or hangs on an import."""

    def __init__(self, requests: socket.socket, lifeline: int, wanted: list[str]) -> None:
        self._requests = requests
        self._lifeline = lifeline
        self._wanted = wanted
        self._servers: dict[int, _ServerProcess] = {}
        self._serving: _ServerProcess | None = None
        self._loading: _ServerProcess | None = None
        self._unserved_since = time.monotonic()
        self._wakeups = Wakeups(signal.SIGCHLD)

    def guard(self) -> None:
        """Returns when the worker has closed the lifeline, or died."""
        while True:
            self._staff()
            poll = select.poll()
            poll.register(self._lifeline, select.POLLIN)
            poll.register(self._wakeups, select.POLLIN)
            if self._loading:
                poll.register(self._loading.line, select.POLLIN)
            if self._lifeline in dict(poll.poll(250 if self._loading else None)):
                return
            if self._loading:
                self._follow(self._loading)
            self._bury()

    def _staff(self) -> None:
        if not self._loading and (not self._serving or self._serving.modules != self._wanted):
            self._loading = self._fork(self._wanted)
        if not self._serving and time.monotonic() - self._unserved_since > _PATIENCE:
            self._serving = self._fork([])

    def _follow(self, loading: _ServerProcess) -> None:
        with suppress(OSError):
            for name in loading.heard.feed(loading.line.recv(1 << 16, socket.MSG_DONTWAIT)):
                loading.importing, loading.since = name.decode(), time.monotonic()
                if not name:
                    retired, self._serving, self._loading = self._serving, loading, None
                    if retired:
                        retired.line.send(b".")
        if loading.importing and time.monotonic() - loading.since > _IMPORT_SECONDS:
            print(f"importing {loading.importing} took more than {_IMPORT_SECONDS:.0f} s")
            trees.kill(loading.pid)

    def _bury(self) -> None:
        self._wakeups.take()
        for pid in trees.reap():
            if not (server := self._servers.pop(pid, None)):
                continue
            if server is self._loading:
                self._follow(server)
            server.line.close()
            if server is self._serving:
                self._serving, self._unserved_since = None, time.monotonic()
            elif server is self._loading:
                self._loading = None
                self._give_up_on(server.importing)
        trees.kill_strays(keep=self._servers)

    def _give_up_on(self, module: str) -> None:
        if module:
            print(f"{module} is not preloaded, so each run that uses it imports it")
            self._wanted = [name for name in self._wanted if name != module]
        else:
            time.sleep(0.2)  # it died before it came to any module: do not spin

    def _fork(self, names: list[str]) -> _ServerProcess:
        near, far = socket.socketpair()
        if pid := os.fork():
            far.close()
            self._servers[pid] = _ServerProcess(pid, near, names)
            return self._servers[pid]
        try:
            self._wakeups.close()
            os.close(self._lifeline)
            for line in (near, *(server.line for server in self._servers.values())):
                line.close()
            _serve(self._requests, far, names)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)


def _serve(requests: socket.socket, guardian: socket.socket, names: list[str]) -> None:
    os.setpgid(0, 0)
    trees.adopt_orphans()
    trees.on_parent_death(signal.SIGKILL)  # an import that hangs is not watching the guardian
    preloaded = modules.preload(names, lambda name: guardian.sendall(f"{name}\n".encode()))
    trees.on_parent_death(0)
    with suppress(OSError):  # a machine that is out of memory should lose a job, not the worker or Redis
        Path("/proc/self/oom_score_adj").write_text("500")
    gc.freeze()
    try:
        with suppress(ConnectionError):
            guardian.sendall(b"\n")
            ForkLoop(requests, guardian, preloaded).serve()
    finally:
        trees.kill_all()


def _warm(references: list[str]) -> None:
    # httpx would load click, rich and pygments for a command of its own, and every fork would carry them.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    gc.disable()  # a collection would leave holes in shared pages for every job to write into
    forked.warm()
    for reference, *arguments in map(str.split, references):
        try:
            modules.resolve(reference)(*arguments) if ":" in reference else __import__(reference)
        except Exception:
            traceback.print_exc()
    gc.freeze()
    gc.enable()


def main() -> None:
    settings = json.loads(sys.argv[1])
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    requests = socket.socket(fileno=settings["requests"])
    requests.setblocking(False)
    for fd in (requests.fileno(), settings["lifeline"]):
        os.set_inheritable(fd, False)
    trees.adopt_orphans()
    _warm(settings["warm"])
    if settings["folder"]:
        modules.add_folder(settings["folder"])
    try:
        Guardian(requests, settings["lifeline"], settings["modules"]).guard()
    finally:
        trees.kill_all()
    os._exit(0)


if __name__ == "__main__":
    main()
