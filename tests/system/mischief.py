"""Tools for the engine's scenarios. It is copied beside tickover.toml, where they leave their traces."""

import os
import signal
import subprocess
import time
from pathlib import Path

from tickover import current, tool


def _trace(name: str, *values: object) -> None:
    with Path(f"{name}.trace").open("a") as file:
        file.write("".join(f"{value}\n" for value in values))


def _daemon() -> int:
    script = "sleep 600 >/dev/null 2>&1 & echo $!"
    return int(subprocess.check_output(["sh", "-c", script], start_new_session=True))


def effect(name: str) -> str:
    """Do something that must not be done twice."""
    _trace(name, os.getpid())
    return "did it"


def linger(name: str) -> str:
    """Start a daemon, then wait until the test lets go."""
    _trace(name, os.getpid(), _daemon())
    while not Path(f"{name}.go").exists():
        time.sleep(0.05)
    return "let go"


@tool(idempotent=True)
def linger_safely(name: str) -> str:
    """The same, but safe to repeat."""
    _trace(f"{name}-keys", current().key)
    return linger(name)


@tool(idempotent=True)
def die(name: str) -> str:
    """Kill the task's process."""
    _trace(name, os.getpid())
    os.kill(os.getpid(), signal.SIGKILL)
    return "survived"


def spin(name: str) -> str:
    """Ignore polite signals, fork into new sessions, and never return."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _trace(name, os.getpid(), _daemon())
    for _ in range(20):
        if not os.fork():
            os.setsid()
            _trace(name, os.getpid())
            time.sleep(600)
        time.sleep(0.1)
    os.nice(10)
    while True:
        pass


def hog() -> str:
    """Take memory until stopped."""
    held = []
    for _ in range(60):
        held.append(bytearray(5 << 20))
        time.sleep(0.01)
    time.sleep(600)
    return "survived"


def shout() -> str:
    """Print, and return what the process can see."""
    print("\x1b[2Jthe token is", os.environ["SHOP_TOKEN"])
    return " ".join(sorted(os.environ))
