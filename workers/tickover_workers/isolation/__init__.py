"""One process for each run, forked from a warm server.

    worker ── guardian ── server ── run ── whatever the run starts
              (warm)      (plus the operator's modules)

Each of the lower three adopts the orphans beneath it, and each watches the one above through a socket.
So whichever process dies, another is left to kill the trees that depended on it.
"""

from tickover_workers.isolation.endings import (
    Crashed,
    Ending,
    OutOfMemory,
    Raised,
    Returned,
    Stop,
    Stopped,
    TimedOut,
)
from tickover_workers.isolation.forkserver import ForkServer
from tickover_workers.isolation.host import Host
from tickover_workers.isolation.modules import resolve
from tickover_workers.isolation.trees import describe

__all__ = [
    "Crashed",
    "Ending",
    "ForkServer",
    "Host",
    "OutOfMemory",
    "Raised",
    "Returned",
    "Stop",
    "Stopped",
    "TimedOut",
    "describe",
    "resolve",
]
