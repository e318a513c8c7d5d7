"""Signals as a descriptor, so that one loop can wait for them and for sockets."""

import os
import signal
from contextlib import suppress


class Wakeups:
    """Becomes readable when one of the signals arrives. For the main thread only."""

    def __init__(self, *signals: int) -> None:
        self._signals = signals
        self._read, self._write = os.pipe()
        os.set_blocking(self._read, False)
        os.set_blocking(self._write, False)
        signal.set_wakeup_fd(self._write, warn_on_full_buffer=False)
        for number in signals:
            signal.signal(number, lambda *_: None)

    def fileno(self) -> int:
        return self._read

    def take(self) -> bytes:
        """The numbers of the signals that came since the last time."""
        with suppress(BlockingIOError):
            return os.read(self._read, 4096)
        return b""

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        for number in self._signals:
            signal.signal(number, signal.SIG_DFL)
        os.close(self._read)
        os.close(self._write)
