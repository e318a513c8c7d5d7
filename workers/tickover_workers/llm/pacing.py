"""Reading a stream in batches. Being woken for each small chunk costs more than all the work on it."""

import time
from collections.abc import Callable

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1
_SHARE = 0.5
"""Of the time that the stream has lasted, so that a quick reply is not held up."""
_WAITED = 0.0005
_UNPACED_CHUNKS = 10


class Pacer:
    """Lets chunks pile up in the socket whenever the reader has caught up with the sender.

    `has_more` says whether any are there. Without it, the reader has caught up when it has had to wait.
    """

    def __init__(self, has_more: Callable[[], object] | None = None) -> None:
        self._has_more = has_more
        self._first = self._last = 0.0
        self._paused = False
        self._unpaced = 0
        self._backoff = _UNPACED_CHUNKS

    def after_chunk(self) -> None:
        now = time.monotonic()
        caught_up = not self._has_more() if self._has_more else now - self._last > _WAITED
        paused, self._paused = self._paused, False
        self._first, self._last = self._first or now, now
        self._unpaced -= 1
        if not caught_up or self._unpaced > 0:
            return
        if paused:  # nothing piled up, so the sender is slow or has ended, or the reader is slow
            self._unpaced, self._backoff = self._backoff, self._backoff * 2
        elif (pause := min((now - self._first) * _SHARE, _LONGEST_PAUSE)) >= _SHORTEST_PAUSE:
            time.sleep(pause)
            self._last, self._paused = time.monotonic(), True
