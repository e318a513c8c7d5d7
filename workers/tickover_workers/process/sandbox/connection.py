"""The traffic between a task and one sandbox. Nothing that the program does can block it or fill it up."""

import os
import selectors
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from tickover_workers.process.sandbox.policy import Limit

_CHUNK = 1 << 16


class SandboxConnection:
    """Sends a sandbox its spec, and collects its output and the monitor's report."""

    def __init__(self, control: socket.socket, spec: bytes, output: int, limit: int) -> None:
        self.output = bytearray()
        self.report = bytearray()
        self.stopped: Limit | None = None
        self._control = control
        self._limit = limit
        self._line = bytearray()
        self._unsent = {control.fileno(): memoryview(spec)}
        self._readers: dict[int, Callable[[bytes], None]] = {
            control.fileno(): self.report.extend,
            output: self._keep,
        }

    def converse(
        self, channel: socket.socket, opening: bytes, reply: Callable[[bytes], bytes | None]
    ) -> None:
        def hear(data: bytes) -> None:
            self._line += data
            if len(self._line) > self._limit:
                self._stop("output")
            elif data.endswith(b"\n"):  # it sends one line and then waits for the answer
                line, self._line = bytes(self._line), bytearray()
                if (answer := reply(line)) is not None:
                    self._unsent[channel.fileno()] = memoryview(answer + b"\n")

        self._readers[channel.fileno()] = hear
        self._unsent[channel.fileno()] = memoryview(opening + b"\n")

    def pump(self, deadline: float) -> None:
        """Carry data both ways until the monitor has gone and all that was written has been read."""
        for file in self._readers:
            os.set_blocking(file, False)
        while self._readers:
            watching = self._control.fileno() in self._readers
            ready = self._ready(max(0, deadline - time.monotonic()) if watching else 0)
            if not ready and not watching:
                return
            if time.monotonic() >= deadline:
                self._stop("time")
                if not ready or time.monotonic() >= deadline + 1:
                    return
            for file, events in ready:
                if events & selectors.EVENT_WRITE and file in self._unsent:
                    self._write(file)
                if events & selectors.EVENT_READ:
                    self._read(file)

    def _ready(self, timeout: float) -> list[tuple[int, int]]:
        with selectors.PollSelector() as selector:
            for file in self._readers:
                selector.register(file, selectors.EVENT_READ | selectors.EVENT_WRITE * (file in self._unsent))
            return [(key.fd, events) for key, events in selector.select(min(timeout, 2e6))]

    def _write(self, file: int) -> None:
        data = self._unsent.pop(file)
        try:
            data = data[os.write(file, data) :]
        except BlockingIOError:
            pass
        except ConnectionError:
            return
        if data:
            self._unsent[file] = data

    def _read(self, file: int) -> None:
        try:
            data = os.read(file, _CHUNK)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            del self._readers[file]
        elif not self.stopped or file == self._control.fileno():
            self._readers[file](data)

    def _keep(self, data: bytes) -> None:
        self.output += data
        if len(self.output) > self._limit:
            del self.output[self._limit :]
            self._stop("output")

    def _stop(self, limit: Limit) -> None:
        self.stopped = self.stopped or limit
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)
