"""An operator's module, which the agent tests copy beside their tickover.toml."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from tickover import ToolError, current, tool

_MEETING = threading.Barrier(3)


def _record(text: str) -> int:
    """Returns how many effects this task has had."""
    path = Path(f"{current().task.id}.effects")
    with path.open("a") as file:
        print(text, current().key, file=file)
    return len(path.read_text().splitlines())


def restart(service: str, force: bool = False) -> str:
    """Restart one service."""
    _record(service)
    return f"{service} restarted"


async def stock(item: str) -> dict[str, object]:
    _record(item)
    return {"item": item, "left": 3}


def meet(name: str) -> str:
    """Returns only if three calls run at once."""
    _MEETING.wait(30)
    return name


@tool(serial=True)
def alone() -> int:
    return _record("alone")


def hold() -> str:
    """Returns once the test allows it."""
    _record("hold")
    while not Path(f"{current().task.id}.go").exists():
        time.sleep(0.01)
    return "held"


def charge() -> str:
    """Dies after its effect, once its neighbours' results are safe."""
    hold()
    os.kill(os.getpid(), signal.SIGKILL)
    return "never"


@tool(idempotent=True)
def sync() -> str:
    if _record("sync") == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return "synced"


def fail(how: str) -> str:
    if how == "exit":
        sys.exit(3)
    raise ToolError("Out of stock.") if how == "politely" else KeyError(how)


def dump(size: int) -> str:
    return "".join(f"{n:09}\n" for n in range(size // 10))


def leak(name: str, raising: bool = False) -> str:
    found = f"{name}={os.environ.get(name)}"
    if raising:
        raise RuntimeError(found)
    return found


tools = [restart, stock, meet, alone, hold, charge, sync, fail, dump, leak]
