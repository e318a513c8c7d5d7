"""The ways in which a job ends, and the means to end one early."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Returned(Generic[_Value]):
    """The function returned."""

    value: _Value


@dataclass(frozen=True)
class Raised:
    """The function raised an exception."""

    message: str


@dataclass(frozen=True)
class Crashed:
    """The process ended without a word: it was killed, it called `os._exit`, or its server died."""

    message: str


@dataclass(frozen=True)
class NotLoaded(Raised):
    """The function needs a module that cannot be imported on this machine."""


@dataclass(frozen=True)
class NotStarted(Crashed):
    """The machine could not make the process."""


@dataclass(frozen=True)
class ServerDied(Crashed):
    """The fork server died, and took the process with it."""


@dataclass(frozen=True)
class TimedOut:
    """The process passed its deadline, and was killed."""


@dataclass(frozen=True)
class OutOfMemory:
    """The process, with all that it started, passed its memory limit."""


@dataclass(frozen=True)
class Stopped:
    """The process was killed on request."""


ProcessExit = Returned[_Value] | Raised | Crashed | TimedOut | OutOfMemory | Stopped


class StopSignal:
    """Ends the jobs that were given it, present and future. Any thread may set it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._set = False
        self._actions: list[Callable[[], None]] = []

    def set(self) -> None:
        with self._lock:
            self._set = True
            for action in self._actions:
                action()

    def is_set(self) -> bool:
        return self._set

    @contextmanager
    def calling(self, action: Callable[[], None]) -> Iterator[None]:
        """Call `action` if this is set before the block ends, and never afterwards."""
        with self._lock:
            self._actions.append(action)
            if self._set:
                action()
        try:
            yield
        finally:
            with self._lock:
                self._actions.remove(action)
