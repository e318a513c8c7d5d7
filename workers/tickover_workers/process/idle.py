"""Processes that have ended a job cleanly, and wait for another of the same kind."""

import threading
import time
from collections.abc import Hashable
from typing import NamedTuple

from tickover_workers.process.connection import ChildConnection

IDLE_SECONDS = 30.0
MOST_JOBS = 500
MOST_IDLE = 32


class _IdleProcess(NamedTuple):
    """An idle process, and the jobs that it may serve."""

    key: Hashable
    connection: ChildConnection
    since: float


class IdleProcesses:
    """Thread-safe. The one that came last is used first, so that those which are not needed grow old."""

    def __init__(self) -> None:
        self._waiting: list[_IdleProcess] = []
        self._lock = threading.Lock()
        self._closed = False

    def take(self, key: Hashable) -> ChildConnection | None:
        self.expire()
        while connection := self._pop(key):
            if connection.is_idle():
                return connection
            connection.close()
        return None

    def keep(self, key: Hashable, connection: ChildConnection) -> None:
        """Or end the process, if it has served long enough."""
        with self._lock:
            if self._closed or connection.jobs >= MOST_JOBS:
                connection.close()
                return
            connection.limit(2 * IDLE_SECONDS, None)  # in case this worker freezes
            self._waiting.append(_IdleProcess(key, connection, time.monotonic()))
        self.expire()

    def expire(self) -> None:
        """End those that have waited too long, or are too many."""
        with self._lock:
            waiting, oldest = self._waiting, time.monotonic() - IDLE_SECONDS
            while waiting and (self._closed or len(waiting) > MOST_IDLE or waiting[0].since < oldest):
                waiting.pop(0).connection.close()

    def close(self) -> None:
        self._closed = True
        self.expire()

    def _pop(self, key: Hashable) -> ChildConnection | None:
        with self._lock:
            for place in reversed(range(len(self._waiting))):
                if self._waiting[place].key == key:
                    return self._waiting.pop(place).connection
        return None
