"""The agent's tools. Each leaves a line in a file, and then lingers so that faults can catch it."""

import socket
import time
from pathlib import Path

from tickover import current, tool


def _effect(line: str) -> None:
    with Path(__file__).with_name("effects.txt").open("a") as effects:
        effects.write(f"{socket.gethostname()} {line}\n")
    time.sleep(0.2)


def charge(order: str) -> str:
    """Take the money. Doing so twice would be a disaster."""
    _effect(f"charge {order} {current().key}")
    return "charged"


@tool(idempotent=True)
def ship(order: str) -> str:
    """Book the parcel, with a carrier who ignores a key that they have seen."""
    _effect(f"ship {order} {current().key}")
    return "shipped"
