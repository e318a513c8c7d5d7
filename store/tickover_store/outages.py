"""How a role's loop carries on through a store that is away or has lost its data."""

from collections.abc import Callable
from threading import Event

import structlog

from tickover_store.errors import TickoverError
from tickover_store.store import Store

_RETRY_SECONDS = 0.5

log = structlog.get_logger()


def persist(store: Store, name: str, step: Callable[[], float | None], stopping: Event) -> None:
    """Run `step` until `stopping` is set, pausing for as many seconds as it returns.

    No error ends the loop. Each is logged when it first appears, and the recovery once.
    """
    trouble = None
    while not stopping.is_set():
        try:
            with store.reaching():
                pause = step()
        except Exception as error:
            if type(error) is not trouble:
                log.error(
                    f"{name} is held up", error=str(error), exc_info=not isinstance(error, TickoverError)
                )
            trouble, pause = type(error), _RETRY_SECONDS
        else:
            if trouble:
                log.info(f"{name} has recovered")
            trouble = None
        if pause:
            stopping.wait(pause)
