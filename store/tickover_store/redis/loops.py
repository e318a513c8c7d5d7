"""How a role's loop carries on through a store that is away or has lost its data."""

from collections.abc import Callable
from threading import Event, Thread

import structlog

from tickover_store.model.errors import TickoverError
from tickover_store.redis.store import Store

_RETRY_SECONDS = 0.5

log = structlog.get_logger()


class OutageLog:
    """Logs an error when it first appears, and the recovery, but not each try in between."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._kind: type[Exception] | None = None

    def met(self, error: Exception) -> None:
        if type(error) is not self._kind:
            from kombu.exceptions import OperationalError  # too slow an import for commands

            expected = isinstance(error, TickoverError | OperationalError)
            log.error(f"{self._name} is held up", error=str(error), exc_info=not expected)
        self._kind = type(error)

    def over(self) -> None:
        if self._kind:
            log.info(f"{self._name} has recovered")
        self._kind = None


def run_loop(store: Store, name: str, step: Callable[[], float | None], stopping: Event) -> None:
    """Run `step` until `stopping` is set, pausing as many seconds as it returns. No error ends the loop."""
    trouble = OutageLog(name)
    while not stopping.is_set():
        try:
            with store.reaching():
                pause = step()
        except Exception as error:
            trouble.met(error)
            pause = _RETRY_SECONDS
        else:
            trouble.over()
        if pause:
            stopping.wait(pause)


def start_loop(store: Store, name: str, step: Callable[[], float | None], stopping: Event) -> Thread:
    """Start `run_loop` on a thread that does not keep the process alive."""
    thread = Thread(target=run_loop, args=(store, name, step, stopping), name=name, daemon=True)
    thread.start()
    return thread
