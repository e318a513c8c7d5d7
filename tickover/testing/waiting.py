"""Waiting on a condition: quicker than a sleep when all is well, and surer when the machine is busy."""

import time
from collections.abc import Callable
from typing import TypeVar

_Found = TypeVar("_Found")


def wait_until(
    condition: Callable[[], _Found | None], what: str | None = None, *, timeout: float = 60
) -> _Found:
    """The first true value that `condition` returns. Raises TimeoutError, naming `what` was awaited."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what or 'a condition'}; it was last {found!r}.")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return found
