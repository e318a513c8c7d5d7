"""Replies are published piece by piece only while somebody watches. Until then the worker holds them."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from tickover_store.model.errors import LeaseLost, StoreUnavailable
from tickover_store.model.task import Lease
from tickover_store.redis.store import Store
from tickover_store.tasks import deltas, presence
from tickover_store.tasks.leases import TaskClaim

_UNWATCHED_SECONDS = 10.0
"""A long reply is published this often all the same, which shows `status` that its task is getting on."""


class DeltaRelay:
    """One attempt's pieces, on their way to the store. Thread-safe."""

    def __init__(self, store: Store, lease: Lease, watched_until: float) -> None:
        self.watched_until = watched_until
        self._store = store
        self._lease = lease
        self._stream = self._text = self._reasoning = ""
        self._since = 0.0
        self._begun = False
        self._lock = threading.RLock()

    def add(self, stream: str, text: str, reasoning: str) -> bool:
        """Returns whether somebody is watching."""
        now = time.monotonic()
        with self._lock:
            if stream != self._stream:
                self.end_reply()
                self._stream, self._since = stream, now
            self._text += text
            self._reasoning += reasoning
            if now < self.watched_until or now - self._since > _UNWATCHED_SECONDS:
                self.publish()
        return now < self.watched_until

    def publish(self) -> None:
        with self._lock:
            if self._text or self._reasoning:
                deltas.write(self._store, self._lease, self._stream, self._text, self._reasoning)
                self._text = self._reasoning = ""
                self._since, self._begun = time.monotonic(), True

    def end_reply(self) -> None:
        """A stream that was begun is completed. Of any other, viewers will find the reply in the journal."""
        with self._lock:
            if self._begun:
                with suppress(StoreUnavailable):
                    self.publish()
            self._text, self._reasoning, self._begun = "", "", False


class Audience:
    """The tasks that viewers have named lately, including those that have yet to start."""

    def __init__(self, store: Store) -> None:
        self.deaf = True
        """The worker cannot hear viewers just now, so every task may be watched."""
        self._store = store
        self._watched: dict[str, float] = {}
        self._relays: dict[Lease, DeltaRelay] = {}
        self._lock = threading.Lock()

    @contextmanager
    def relaying(self, claim: TaskClaim) -> Iterator[DeltaRelay]:
        lease, unannounced = claim.lease, self.deaf or not claim.announced
        with self._lock:
            until = math.inf if unannounced else self._watched.get(lease.task, 0)
            relay = self._relays[lease] = DeltaRelay(self._store, lease, until)
        try:
            yield relay
        finally:
            with self._lock:
                del self._relays[lease]

    def note(self, tasks: Iterable[str]) -> None:
        """A viewer has named these. It is sent at once what their replies have come to."""
        now = time.monotonic()
        named = dict.fromkeys(tasks, now + presence.WATCH_SECONDS)
        with self._lock:
            for task, until in named.items():  # the soonest to lapse stay in front
                self._watched.pop(task, None)
                self._watched[task] = until
            while (first := next(iter(self._watched), None)) and self._watched[first] < now:
                del self._watched[first]
            relays = [relay for lease, relay in self._relays.items() if lease.task in named]
        for relay in relays:
            relay.watched_until = max(relay.watched_until, now + presence.WATCH_SECONDS)
            with suppress(LeaseLost):
                relay.publish()
