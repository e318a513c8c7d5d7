"""Reads the store on a thread of its own, so that a store that hangs never freezes the screen."""

import threading
from collections.abc import Callable

from redis.exceptions import RedisError

from tickover_store.model.errors import TickoverError


class Poller:
    """Calls `step` every `seconds`, and at once if it returns true or after `hurry`."""

    def __init__(self, step: Callable[[], bool], seconds: float) -> None:
        self.trouble: TickoverError | RedisError | None = None
        """Why the latest step failed. It is tried again."""
        self.crash: Exception | None = None
        """A bug that ended the thread."""
        self._step = step
        self._seconds = seconds
        self._hurried = threading.Event()
        self._stopped = False

    def start(self) -> None:
        threading.Thread(target=self._run, name="watch", daemon=True).start()

    def hurry(self) -> None:
        self._hurried.set()

    def stop(self) -> None:
        self._stopped = True
        self.hurry()

    def _run(self) -> None:
        while not self._stopped:
            self._hurried.clear()
            try:
                more, self.trouble = self._step(), None
            except (TickoverError, RedisError) as error:
                more, self.trouble = False, error
            except Exception as error:
                self.crash = error
                return
            if not more:
                self._hurried.wait(max(self._seconds, 0.5) if self.trouble else self._seconds)
