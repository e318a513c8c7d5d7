"""The fork server: one thread that forks a process for each request and holds it to its limits.

It needs nothing from the worker to do so, so deadlines hold while the worker is frozen.
"""

import math
import os
import select
import signal
import socket
import time
from contextlib import suppress
from dataclasses import dataclass

from tickover_workers.process import forked, trees, wire
from tickover_workers.process.wakeups import Wakeups

_FILL_RATE = 2 << 30
"""Bytes a second that a job is assumed able to take. The nearer its limit, the more often it is weighed."""

_STRAY_PATIENCE = 2.0
"""How long a verdict waits for processes that will not die, such as one that became another user."""


@dataclass(slots=True)
class _Child:
    """A forked process and its limits."""

    pid: int
    leash: int
    deadline: float
    memory_limit: int
    due: float
    verdict: bytes | None = None
    doomed: bool = False


class ForkLoop:
    """The fork server's one loop: it forks on request, weighs, kills and reaps."""

    def __init__(self, requests: socket.socket, guardian: socket.socket, preloaded: list[str]) -> None:
        self._requests = requests
        self._guardian = guardian
        self._preloaded = preloaded
        self._accepting = True
        self._children: dict[int, _Child] = {}
        self._leashes: dict[int, _Child] = {}
        self._ended: list[_Child] = []
        self._next_check = math.inf
        self._wakeups = Wakeups(signal.SIGCHLD)
        self._poll = select.poll()
        for source in (requests, guardian, self._wakeups):
            self._poll.register(source, select.POLLIN)

    def serve(self) -> None:
        """Returns when the guardian is gone, or has retired this server and the last job has ended."""
        while self._accepting or self._leashes:
            wait = min(max(self._next_check - time.monotonic(), 0), 3600)
            ready = {fd for fd, _ in self._poll.poll(wait * 1000)}
            for fd in ready & self._leashes.keys():
                self._hear(self._leashes[fd])
            if self._guardian.fileno() in ready:
                if not self._guardian.recv(1):
                    return
                self._stop_accepting()
            if self._accepting and self._requests.fileno() in ready:
                self._accept()
            if time.monotonic() >= self._next_check:
                self._check_limits()
            if self._wakeups.fileno() in ready or self._ended:
                self._bury()

    def _stop_accepting(self) -> None:
        if self._accepting:
            self._accepting = False
            self._poll.unregister(self._requests)

    def _accept(self) -> None:
        try:
            request, fds, _, _ = socket.recv_fds(self._requests, wire.REQUEST.size, 3)
        except BlockingIOError:
            return  # the server that is taking over from this one got it
        if not request:
            self._stop_accepting()
        elif len(fds) == 3 and self._start(fds[0], fds[1], fds[2], *wire.REQUEST.unpack(request)):
            fds.pop()
        for fd in fds:
            os.close(fd)

    def _start(self, talk: int, output: int, leash: int, timeout: float, memory_limit: int) -> bool:
        os.set_blocking(leash, False)
        with suppress(BlockingIOError):
            os.read(leash, 1)
            return False  # it was stopped while it waited for us
        try:
            pid = os.fork()
        except OSError:
            _tell(leash, wire.NOT_STARTED)
            return False
        if not pid:
            try:
                self._wakeups.close()
                for fd in (leash, self._requests.detach(), self._guardian.detach(), *self._leashes):
                    os.close(fd)
                forked.main(talk, output, memory_limit, self._preloaded)
            finally:
                os._exit(0)
        child = _Child(pid, leash, time.monotonic() + (timeout or math.inf), memory_limit, 0)
        self._children[pid] = self._leashes[leash] = child
        self._poll.register(leash, select.POLLIN)
        self._plan(child, used=0)
        return True

    def _hear(self, child: _Child) -> None:
        """The worker has set new limits, or has let go."""
        try:
            request = os.read(child.leash, wire.REQUEST.size)
        except OSError:
            request = b""
        if len(request) < wire.REQUEST.size:
            self._kill(child, None)
            return
        timeout, child.memory_limit = wire.REQUEST.unpack(request)
        child.deadline = time.monotonic() + (timeout or math.inf)
        self._plan(child, used=0)

    def _plan(self, child: _Child, used: int) -> None:
        wait = min(max((child.memory_limit - used) / _FILL_RATE, 0.05), 1) if child.memory_limit else math.inf
        child.due = min(child.deadline, time.monotonic() + wait)
        self._next_check = min(self._next_check, child.due)

    def _check_limits(self) -> None:
        now = time.monotonic()
        for child in self._children.values():
            if now >= child.deadline:
                self._kill(child, wire.TIMED_OUT)
            elif child.memory_limit and now + 0.02 >= child.due:  # a little early, to share a wake-up
                self._weigh(child)
        self._next_check = min(
            (child.due for child in self._children.values() if not child.doomed), default=math.inf
        )

    def _weigh(self, child: _Child) -> None:
        members = trees.members(child.pid)
        used = sum(map(trees.resident, members))
        if used > child.memory_limit:
            used = sum(map(trees.proportional, members))
        if used > child.memory_limit:
            self._kill(child, wire.OUT_OF_MEMORY)
        else:
            self._plan(child, used)

    def _kill(self, child: _Child, verdict: bytes | None) -> None:
        if not child.doomed:
            self._doom(child, verdict)
            trees.kill(child.pid)

    def _doom(self, child: _Child, verdict: bytes | None) -> None:
        child.doomed, child.verdict = True, verdict
        self._poll.unregister(child.leash)

    def _bury(self) -> None:
        """Report the jobs that have ended, once nothing that they started is left."""
        self._wakeups.take()
        now = time.monotonic()
        for pid, code in trees.reap().items():
            if child := self._children.pop(pid, None):
                if not child.doomed:
                    self._doom(child, None)
                trees.kill_group(pid)
                child.verdict = child.verdict or b"%d" % code
                child.due = now + _STRAY_PATIENCE
                self._ended.append(child)
        strays = trees.kill_strays(keep=self._children)
        while self._ended and (not strays or now >= self._ended[0].due):
            child = self._ended.pop(0)
            _tell(child.leash, child.verdict or b"")
            del self._leashes[child.leash]
            os.close(child.leash)
        if self._ended:
            self._next_check = min(self._next_check, now + 0.05)


def _tell(leash: int, verdict: bytes) -> None:
    with suppress(OSError):  # a worker that has its result does not stay for the verdict
        os.write(leash, verdict)
