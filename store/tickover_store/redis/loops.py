"""How a role's loop carries on through a store that is away or has lost its data."""

import signal
import time
from collections.abc import Callable
from threading import Event, Thread
from typing import TypeVar

import structlog

from tickover_store.model.errors import StoreUnavailable, TickoverError
from tickover_store.redis.store import Store

_STEP_RETRY_SECONDS = 0.5
_CALL_RETRY_SECONDS = 0.2
_Result = TypeVar("_Result")

log = structlog.get_logger()


class OutageLog:
    """Logs an error when it first appears, and the recovery, but not each try in between."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._name = name
        self._kind: type[Exception] | None = None

    def try_step(self, step: Callable[[], float | None]) -> float | None:
        """The seconds to pause: those that `step` returns, or a short while if it raises."""
        try:
            with self._store.reaching():
                pause = step()
        except Exception as error:
            if type(error) is not self._kind:
                log.error(f"{self._name} is held up", error=str(error), exc_info=not _is_expected(error))
            self._kind = type(error)
            return _STEP_RETRY_SECONDS
        if self._kind:
            log.info(f"{self._name} has recovered")
        self._kind = None
        return pause


def run_loop(store: Store, name: str, step: Callable[[], float | None], stopping: Event) -> None:
    """Run `step` until `stopping` is set, pausing as many seconds as it returns. No error ends the loop."""
    outages = OutageLog(store, name)
    while not stopping.is_set():
        if pause := outages.try_step(step):
            stopping.wait(pause)


def start_loop(store: Store, name: str, step: Callable[[], float | None], stopping: Event) -> Thread:
    """Start `run_loop` on a thread that does not keep the process alive."""
    thread = Thread(target=run_loop, args=(store, name, step, stopping), name=name, daemon=True)
    thread.start()
    return thread


def stop_on_signal() -> Event:
    """An event that SIGTERM or SIGINT sets. Call it on the main thread."""
    stopping = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def retry_while_unavailable(call: Callable[[], _Result], *, give_up: Callable[[], bool]) -> _Result:
    """Repeat a call that is safe to repeat. Once `give_up` says so, its StoreUnavailable is raised."""
    while True:
        try:
            return call()
        except StoreUnavailable:
            time.sleep(_CALL_RETRY_SECONDS)
            if give_up():
                raise


def _is_expected(error: Exception) -> bool:
    from kombu.exceptions import OperationalError  # noqa: PLC0415 (a projector needs it only when in trouble)

    return isinstance(error, TickoverError | OperationalError)
