"""Finding, weighing and killing trees of processes.

On Linux this reads /proc directly, because the server does it for every job and psutil would scan the
whole machine each time. Paths are plain strings for the same reason.
"""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cache

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def describe() -> str:
    """What is in force on this machine, for people."""
    if _prctl():
        return "each attempt runs in a task process; its limits cover every process that it starts"
    return (
        "each attempt runs in a task process; this system cannot track orphans, so a daemon that a tool "
        "starts in its own session can outlive the attempt and escape its memory limit (Linux can)"
    )


def adopt_orphans() -> None:
    """Have orphans beneath this process become its children rather than init's, whatever their session."""
    if prctl := _prctl():
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def on_parent_death(signal_number: int) -> None:
    """Ask for a signal when the thread that started this process ends. Zero withdraws the request."""
    if prctl := _prctl():
        prctl(_PR_SET_PDEATHSIG, signal_number, 0, 0, 0)


def children(pid: int) -> list[int]:
    if _proc_lists_children():
        try:
            threads = os.listdir(f"/proc/{pid}/task")  # noqa: PTH208
        except OSError:
            return []
        return [
            int(child) for each in threads for child in _read(f"/proc/{pid}/task/{each}/children").split()
        ]
    import psutil  # noqa: PLC0415 (only where /proc will not do, so that the fork server stays small)

    try:
        return [child.pid for child in psutil.Process(pid).children()]
    except psutil.Error:
        return []


def members(pid: int) -> list[int]:
    """The process and all beneath it, parents first."""
    found = [pid]
    for member in found:
        found.extend(children(member))
    return found


def kill(pid: int) -> None:
    """Kill a tree. What it forks meanwhile is orphaned, so whoever adopts must follow with `kill_strays`."""
    doomed = members(pid)
    kill_group(pid)
    for member in doomed:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(member, signal.SIGKILL)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def kill_strays(keep: Container[int] = ()) -> bool:
    """Kill every tree beneath this process but those in `keep`, and say whether there was any."""
    strays = [pid for pid in children(os.getpid()) if pid not in keep]
    for pid in strays:
        kill(pid)
    return bool(strays)


def kill_all(patience: float = 5) -> None:
    """Kill and reap everything beneath this process."""
    deadline = time.monotonic() + patience
    while kill_strays() and time.monotonic() < deadline:
        time.sleep(0.002)
        reap()


def reap() -> dict[int, int]:
    """The exit code of each child that has ended, negative for a signal."""
    ended = {}
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    return ended


def resident(pid: int) -> int:
    """Bytes in memory. Cheap, but shared pages count in full."""
    if sys.platform == "linux":
        pages = _read(f"/proc/{pid}/statm").split()
        return int(pages[1]) * os.sysconf("SC_PAGE_SIZE") if pages else 0
    import psutil  # noqa: PLC0415 (only where /proc will not do, so that the fork server stays small)

    try:
        return int(psutil.Process(pid).memory_info().rss)
    except psutil.Error:
        return 0


def proportional(pid: int) -> int:
    """Bytes in memory, with each shared page divided between its users. It walks the page tables."""
    for line in _read(f"/proc/{pid}/smaps_rollup").splitlines():
        if line.startswith(b"Pss:"):
            return int(line.split()[1]) << 10
    return resident(pid)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError:
        return b""


@cache
def _proc_lists_children() -> bool:
    return os.access("/proc/thread-self/children", os.R_OK)


@cache
def _prctl() -> Callable[..., int] | None:
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    return prctl
