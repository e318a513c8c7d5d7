"""Starts one program under confinement, holds it to its limits, and leaves nothing of it running.

The program cannot signal the monitor: under bubblewrap it is the namespace's first process, and under
Landlock it stands outside the rules. It reports to the task in lines on `control`, and takes the end
of that socket as the order to stop.
"""

# ruff: noqa: PTH102
import _signal  # type: ignore[import-not-found]  # `signal` and `socket` would import enum
import _socket
import os
import select
import sys
import time

from tickover_workers.process.sandbox.inside import requests
from tickover_workers.process.sandbox.inside.confinement import confine
from tickover_workers.process.sandbox.inside.kernel import SET_CHILD_SUBREAPER, SET_DUMPABLE, succeeds
from tickover_workers.process.sandbox.inside.tree import ProcessTree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import NoReturn

    from tickover_workers.process.sandbox.inside.spec import CompiledModules, SandboxSpec

_PATROL = 0.05
_CHANNEL = 3


def main(control: int, spec: "SandboxSpec", load: "Callable[[CompiledModules], ModuleType]") -> "NoReturn":
    deadline = time.monotonic() + spec["seconds"]
    succeeds("prctl", SET_CHILD_SUBREAPER, 1)
    ours, theirs = _socket.socketpair()
    first = os.fork()
    if not first:
        try:
            ours.close()
            _enter(spec, theirs)
            _become(spec, load)
        except BaseException as error:
            os.write(2, f"{type(error).__name__}: {error}\n".encode(errors="replace"))
        os._exit(126)
    theirs.close()
    if spec["channel"] is not None:
        os.close(spec["channel"])
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    confined, files, _, _ = ours.recvmsg(1, _socket.CMSG_SPACE(4))
    if not confined:
        os.wait()
        os._exit(1)
    listener = int.from_bytes(files[0][2][:4], sys.byteorder) if files else None
    tree = ProcessTree(first, trace=spec["backend"] != "off")
    try:
        succeeds("prctl", SET_DUMPABLE, 0)
        os.write(control, b"ready %d %d\n" % (tree.traced, listener is not None))
        ours.send(b".")
        limit = _watch(tree, spec, control, listener, deadline)
    finally:
        tree.end()
    os.write(control, f"ended {tree.status} {limit}\n".encode())
    os._exit(0)


def _enter(spec: "SandboxSpec", monitor: _socket.socket) -> None:
    os.chdir(spec["workspace"])
    listener = confine(spec)
    files = [] if listener is None else [listener.to_bytes(4, sys.byteorder)]
    monitor.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, file) for file in files])
    if not monitor.recv(1):
        os._exit(1)
    monitor.close()
    if spec["channel"] is not None:
        os.dup2(spec["channel"], _CHANNEL)
        os.set_inheritable(_CHANNEL, False)
    os.closerange(_CHANNEL + (spec["channel"] is not None), os.sysconf("SC_OPEN_MAX"))


def _become(spec: "SandboxSpec", load: "Callable[[CompiledModules], ModuleType]") -> "NoReturn":
    os.environ.clear()
    os.environ.update(spec["env"])
    try:
        os.mkdir(spec["env"]["TMPDIR"])
    except OSError:  # usually because it exists, perhaps made just now by another call of the turn
        if not os.path.lexists(spec["env"]["TMPDIR"]):
            raise
    if spec["command"]:
        for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored_by_python, _signal.SIG_DFL)
        os.execvp(spec["command"][0], spec["command"])
    sys.path += spec["packages"]
    load(spec["modules"]).main(_CHANNEL)
    os._exit(0)


def _watch(
    tree: ProcessTree, spec: "SandboxSpec", control: int, listener: int | None, deadline: float
) -> str:
    """Wait for the program to end. Returns the limit that it passed, if any."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    events = select.poll()
    for file in (control, woken, listener):
        if file is not None:
            events.register(file, select.POLLIN)
    patrol = time.monotonic() + _PATROL
    while tree.collect() and tree.status is None:
        now = time.monotonic()
        if now >= deadline:
            return "time"
        if (tree.traced or now >= patrol) and tree.outnumbers(spec["processes"]):
            return "processes"
        if now >= patrol:
            if tree.outweighs(spec["memory"]):
                return "memory"
            patrol = time.monotonic() + max(_PATROL, 4 * (time.monotonic() - now))
        tree.release()
        for file, event in events.poll(_PATROL * 1000):
            if file == control:
                return ""
            if file == woken:
                os.read(woken, 4096)
            elif event & select.POLLIN:
                requests.answer(file, spec["writable"])
    return ""
