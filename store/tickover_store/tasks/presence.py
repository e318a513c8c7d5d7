"""Who is there at this moment: workers that live, and viewers of a reply. Neither costs a write.

Each worker subscribes to a channel of its own. The kernel closes that connection when the worker dies, so a
channel without a subscriber shows a death long before any lease runs out. On the same connection the worker
hears which tasks somebody is watching.
"""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from redis.exceptions import ConnectionError as Disconnected
from redis.exceptions import NoPermissionError

from tickover_store.redis.store import Store

WATCH_SECONDS = 6.0
"""For how long a task counts as watched after a viewer has named it."""
_RENEW_SECONDS = 2.0
_QUIET_SECONDS = 5.0


class Viewer:
    """Keeps the workers told which replies one reader wants to see."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._told: set[str] = set()
        self._renewed = -math.inf

    def watch(self, tasks: Iterable[str]) -> None:
        """Call it before each read. It sends a message only when there is something to say."""
        if time.monotonic() - self._renewed > _RENEW_SECONDS:
            self._told, self._renewed = set(), time.monotonic()
        if new := set(tasks) - self._told:
            # A user who may not publish gets replies in the large pieces that are written for nobody.
            with self._store.reaching(), suppress(NoPermissionError):
                self._store.redis.publish(self._store.keys.viewers(), " ".join(new))
            self._told |= new


@contextmanager
def subscribed(store: Store, worker: str) -> Iterator[Iterator[list[str]]]:
    """Holds a worker's sign of life, and gives the tasks that viewers name. Raises redis-py's errors."""
    with closing(store.redis.pubsub()) as subscription:
        subscription.subscribe(store.keys.alive(worker), store.keys.viewers())
        messages = _messages(subscription)
        next(messages)  # Redis has taken the subscription
        yield (message["data"].split() for message in messages if message["type"] == "message")


def _messages(subscription: Any) -> Iterator[dict[str, Any]]:
    while True:
        if (message := subscription.get_message(timeout=_QUIET_SECONDS)) is None:
            subscription.ping()
            if (message := subscription.get_message(timeout=_QUIET_SECONDS)) is None:
                raise Disconnected("Redis has gone quiet.")  # frozen or cut off, and perhaps replaced
        yield message
