"""A job's only line to its worker. `protocol.base.WorkerApi` is the typed way to use it."""

import os
import socket
import threading
from typing import Any

from tickover_store.model import errors
from tickover_workers.process import wire


class Channel:
    """Asks the worker for what needs the store. Any thread of the job's own process may use it."""

    def __init__(self, talk: socket.socket) -> None:
        talk.setblocking(True)  # whatever default timeout an operator's module has set
        self.reusable = True
        """A job clears this once nothing should follow it in this process."""
        self._talk = talk
        self._pid = os.getpid()
        self._lines = wire.LineSplitter()
        self._unread: list[bytes] = []
        self._calls = 0
        self._calling = threading.Lock()
        self._sending = threading.Lock()

    def call(self, name: str, /, **arguments: Any) -> Any:
        """The worker's reply. An expected error in the worker is raised here, with its class."""
        with self._calling:
            self._calls += 1
            self.send("call", self._calls, name, arguments)
            # A call that a signal handler interrupted has left its reply behind.
            while (reply := self.receive())[0] != self._calls:
                pass
        _, error, value = reply
        if error:
            raise getattr(errors, error)(value)
        return value

    def tell(self, name: str, /, **arguments: Any) -> None:
        """Like `call`, in order with the calls, but with no wait for the result."""
        self.send("tell", name, arguments)

    def send(self, *message: object) -> None:
        if os.getpid() != self._pid:
            raise errors.Refused("Only the task's own process can reach its worker, not one that it forked.")
        data = wire.encode(*message)
        with self._sending:
            self._talk.sendall(data)

    def receive(self) -> list[Any]:
        while not self._unread:
            data = self._talk.recv(1 << 16)
            if not data:
                # The worker is gone, and no handler may take that for a tool's error and carry on.
                os._exit(1)
            self._unread = self._lines.feed(data)
        return wire.decode(self._unread.pop(0))
