"""The life of a job's process, from the fork to its exit."""

import gc
import os
import resource
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from contextvars import copy_context
from itertools import count
from pathlib import Path

from tickover_store.model.errors import TickoverError
from tickover_workers.common.awaiting import RESTING
from tickover_workers.process import modules, trees, wire
from tickover_workers.process.channel import Channel

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_MOST_GROWTH = 64 << 20


def main(talk: int, output: int, memory_limit: int, preloaded: list[str]) -> None:
    os.setpgid(0, 0)
    trees.adopt_orphans()
    trees.on_parent_death(signal.SIGKILL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.set_inheritable(talk, False)
    inherited, folder = _peak_memory(), None
    with suppress(OSError):  # it may have been deleted
        folder = Path.cwd()

    channel = Channel(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, talk))
    for done in count():
        if not _run_next(channel, memory_limit, inherited, [] if done else preloaded):
            return
        if folder:
            os.chdir(folder)
        gc.collect()  # so that the next job can find nothing of this one
        if not done:
            gc.freeze()  # what it imported need not be searched again


def _run_next(channel: Channel, memory_limit: int, inherited: int, preloaded: list[str]) -> bool:
    """Returns whether another job may follow."""
    entry, payload, env, channel.reusable = channel.receive()
    try:
        if env:
            os.environ.update(env)
            modules.forget(preloaded)
        value = copy_context().run(modules.resolve(entry), payload, channel)
        grown = _peak_memory() - inherited
        # The server only samples, so it can miss a brief peak.
        if memory_limit and grown > memory_limit:
            raise MemoryError
        # What a process has once taken it seldom gives back, and that would count against the next job.
        lean = grown < min(_MOST_GROWTH, memory_limit // 4 or _MOST_GROWTH)
        reusable = channel.reusable and lean and _nothing_runs_on()
        _flush()
        channel.send("returned", value, reusable)
    except MemoryError:
        channel.send("memory")
    except TickoverError as error:
        _flush()
        channel.send("unloaded" if isinstance(error, modules.CannotLoad) else "raised", str(error))
    except BaseException as error:
        with suppress(Exception):
            traceback.print_exc()
        _flush()
        channel.send("raised", f"{type(error).__name__}: {error}".removesuffix(": "))
    else:
        return reusable
    return False


def _nothing_runs_on() -> bool:
    """A thread or a process that the job has left must die with it. Orphans are this process's children."""
    others = (thread for thread in threading.enumerate() if thread is not threading.current_thread())
    return all(thread.name.startswith(RESTING) for thread in others) and not trees.children(os.getpid())


def warm() -> None:
    """Do once, before any fork, what each job would otherwise do for the first time."""
    near, far = socket.socketpair()
    with near, far:
        for _ in range(10):  # Python rewrites bytecode that has run a few times
            far.sendall(wire.encode(1, None, None))
            Channel(near).call("warm")
            modules.resolve("os:environ")
            _flush()
    trees.members(os.getpid())


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_UNIT


def _flush() -> None:
    with suppress(Exception):  # a tool may have closed or replaced them
        sys.stdout.flush()
        sys.stderr.flush()
