"""Whether this machine can start a task at all."""

import errno
import resource
import time
from pathlib import Path

_SHORTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN, errno.ENOBUFS, errno.ENOSPC}
_LEAST_DESCRIPTORS = 16
_REST_SECONDS = 10.0
_FIX = "Raise its limits (`ulimit -n`, `ulimit -u`, memory), or lower its --concurrency."


class MachineFault(Exception):
    """The worker can run no task for now, whichever it is given. Executors let this pass."""


def shortage(error: Exception) -> str | None:
    """What the machine has run out of, if that is what this error means."""
    if isinstance(error, OSError) and error.errno in _SHORTAGES:
        return f"The machine is short of resources ({error.strerror}). {_FIX}"
    return str(error) if isinstance(error, MachineFault) else None


class MachineState:
    """Why the worker takes no tasks, for a while after each fault."""

    def __init__(self) -> None:
        self._fault: tuple[str, float] | None = None

    def report(self, trouble: str) -> None:
        self._fault = trouble, time.monotonic() + _REST_SECONDS

    def trouble(self, *, idle: bool) -> str | None:
        """An idle worker also counts its descriptors. A busy one finds out by trying."""
        if idle and _free_descriptors() < _LEAST_DESCRIPTORS:
            self.report(f"It has fewer than {_LEAST_DESCRIPTORS} file descriptors left. {_FIX}")
        fault = self._fault
        return fault[0] if fault and time.monotonic() < fault[1] else None


def _free_descriptors() -> float:
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return float("inf")
    try:
        return limit - len(list(Path("/dev/fd").iterdir()))
    except OSError as error:
        return 0 if shortage(error) else limit
