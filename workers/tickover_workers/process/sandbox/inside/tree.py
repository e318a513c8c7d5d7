"""The processes of one call: counting them, weighing them and ending them.

`RLIMIT_NPROC` does not bind root, and cgroups are seldom ours to make. So the monitor traces the
program: every new process or thread then stands still until it has been counted.
"""

# ruff: noqa: PTH123, PTH208
import os
import sys
import time

from tickover_workers.process.sandbox.inside.kernel import succeeds

_CONTINUE, _SEIZE, _LISTEN = 7, 0x4206, 0x4208
_FOLLOW_FORKS_AND_KILL_ON_EXIT = 0x2 | 0x4 | 0x8 | 0x100000
_GROUP_STOP, _SIGTRAP, _SIGKILL = 128, 5, 9
_THREADS_TOO = 0x40000000 if sys.platform == "linux" else 0


class ProcessTree:
    """The program and everything that it starts."""

    def __init__(self, first: int, *, trace: bool) -> None:
        self.traced = trace and succeeds("ptrace", _SEIZE, first, 0, _FOLLOW_FORKS_AND_KILL_ON_EXIT)
        self.status: int | None = None
        """How the first process ended, once it has."""
        self._first = first
        self._living = {first}
        self._ended: set[int] = set()
        self._held: list[tuple[int, int]] = []

    def collect(self) -> bool:
        """Note who has started or ended, and return whether anyone is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG | _THREADS_TOO)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if os.WIFSTOPPED(status):
                self._living.add(pid)
                self._held.append((pid, status))
                continue
            self._living.discard(pid)
            self._ended.add(pid)
            if pid == self._first and self.status is None:
                self.status = os.waitstatus_to_exitcode(status)

    def release(self) -> None:
        """Let those that `collect` found standing go on, with the signal that each was about to get."""
        for pid, status in self._held:
            event, signal = status >> 16, os.WSTOPSIG(status)
            request = _LISTEN if event == _GROUP_STOP and signal != _SIGTRAP else _CONTINUE
            succeeds("ptrace", request, pid, 0, 0 if event else signal)
        self._held.clear()

    def outnumbers(self, limit: int) -> bool:
        if not self.traced:
            return sum(_numbers(pid, "status").get(b"Threads", 0) for pid in self._members()) > limit
        if len(self._living | self._ended) > limit:  # one that nobody waits for still holds its id
            self._ended = {pid for pid in self._ended if holds(pid)}
        return len(self._living | self._ended) > limit

    def outweighs(self, limit: int) -> bool:
        resident = {}
        for pid in self._members():
            status = _numbers(pid, "status")
            if size := status.get(b"RssAnon", 0) + status.get(b"RssShmem", 0):
                resident[status[b"Tgid"]] = pid, size
        if sum(size for _, size in resident.values()) << 10 <= limit:
            return False
        # Forks share pages. The exact figure is slow to read, so it only confirms the quick one.
        shares = (_numbers(pid, "smaps_rollup").get(b"Pss", size) for pid, size in resident.values())
        return sum(shares) << 10 > limit

    def end(self) -> None:
        while self.collect():
            if sys.platform != "linux":
                _kill(-self._first)
            for pid in self._members():
                if holds(pid):
                    _kill(pid)
            time.sleep(0.001)

    def _members(self) -> list[int]:
        if self.traced or sys.platform != "linux":
            return list(self._living)
        return [int(name) for name in os.listdir("/proc") if name.isdigit() and holds(int(name))]


def holds(pid: int) -> bool:
    """Whether a process or thread descends from the monitor, which adopts every orphan."""
    monitor = os.getpid()
    while pid > 1:
        fields = _read(pid, "stat").rpartition(b")")[2].split()
        pid = int(fields[1]) if fields else 0
        if pid == monitor:
            return True
    return False


def _kill(pid: int) -> None:
    try:
        os.kill(pid, _SIGKILL)
    except OSError:
        return


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _numbers(pid: int, name: str) -> dict[bytes, int]:
    rows = (line.split() for line in _read(pid, name).split(b"\n"))
    return {row[0][:-1]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}
