"""The life of a job's process, from the fork to its exit."""

import os
import resource
import signal
import socket
import sys
import traceback
from contextlib import suppress

from tickover_store.model.errors import TickoverError
from tickover_workers.process import modules, trees, wire
from tickover_workers.process.channel import Channel

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


def main(talk: int, output: int, memory_limit: int, preloaded: list[str]) -> None:
    os.setpgid(0, 0)
    trees.adopt_orphans()
    trees.on_parent_death(signal.SIGKILL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.set_inheritable(talk, False)
    inherited = _peak_memory()

    channel = Channel(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, talk))
    entry, payload, env = channel.receive()
    try:
        if env:
            os.environ.update(env)
            modules.forget(preloaded)
        value = modules.resolve(entry)(payload, channel)
        # The server only samples, so it can miss a brief peak.
        if memory_limit and _peak_memory() - inherited > memory_limit:
            raise MemoryError
        _flush()
        channel.send("returned", value)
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
