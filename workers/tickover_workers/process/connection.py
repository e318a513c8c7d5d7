"""The worker's side of one process: send it a job, answer its calls, and learn how the job ended."""

import math
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from tickover_store.model import errors
from tickover_workers.process import wire
from tickover_workers.process.exits import (
    Crashed,
    NotLoaded,
    NotStarted,
    OutOfMemory,
    ProcessExit,
    Raised,
    Returned,
    ServerDied,
    Stopped,
    TimedOut,
)
from tickover_workers.process.output import OutputLog

Serve = Callable[[str, dict[str, Any]], Any]

_STOP_PATIENCE = 5.0
_CHUNK = 1 << 16
_PRINTED = "task.printed"


class Unresponsive(Exception):
    """The server let a deadline pass by far, so it must be frozen."""


class ChildConnection:
    """Nothing here blocks on the job, which may be frozen, flooding us or dead at any moment."""

    def __init__(self) -> None:
        self.jobs = 0
        self.heard = False
        """Whether the latest job has said anything."""
        self._reusable = False
        self._serve: Serve | None = None
        self._output = OutputLog(_PRINTED)
        self._lines = wire.LineSplitter()
        self._unsent = bytearray()
        self._stopped_at = math.inf
        self._poll = select.poll()
        self._talk, far_talk = socket.socketpair()
        self._leash, far_leash = socket.socketpair()
        self._printed, far_printed = os.pipe()
        self.far_ends = [far_talk.detach(), far_printed, far_leash.detach()]
        for fd in (self._talk.fileno(), self._printed, self._leash.fileno()):
            os.set_blocking(fd, False)
            self._poll.register(fd, select.POLLIN)

    @property
    def is_new(self) -> bool:
        """Its process has yet to be forked."""
        return bool(self.far_ends)

    def begin(self, serve: Serve | None, secrets: Iterable[str]) -> None:
        """For each job: who answers its calls, and what is masked in what it prints and raises."""
        self.jobs, self.heard, self._reusable = self.jobs + 1, False, False
        self._serve, self._output = serve, OutputLog(_PRINTED, secrets)

    def limit(self, seconds: float | None, memory: int | None) -> None:
        """Have the server hold the process to these limits from now on."""
        with suppress(OSError):  # the server is dead, and so is the process
            self._leash.send(wire.limits(seconds, memory))

    def rest(self) -> bool:
        """Let go of the job, and say whether the process can take another."""
        self._serve = None
        self._log_the_rest()
        return self._reusable and not self._stopped and not self._lines.rest

    def is_idle(self) -> bool:
        """Between jobs, any word or sign from it means that it has died or gone astray."""
        return not self._poll.poll(0)

    def send(self, *message: object) -> None:
        self._unsent += wire.encode(*message)
        self._write()

    def close_far_ends(self) -> None:
        while self.far_ends:
            os.close(self.far_ends.pop())

    def stop(self) -> None:
        self._stopped_at = min(self._stopped_at, time.monotonic())
        with suppress(OSError):
            self._leash.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Letting go of the leash kills whatever is left of the job."""
        self.close_far_ends()
        self._leash.close()
        self._talk.close()
        self._log_the_rest()
        os.close(self._printed)

    def finish(self, give_up_at: float) -> ProcessExit[Any]:
        while True:
            ready = dict(self._poll.poll(1000))
            if self._printed in ready:
                self._read_output()
            if self._leash.fileno() in ready:
                return self._last_words() or self._verdict()
            events = ready.get(self._talk.fileno(), 0)
            if events & select.POLLOUT:
                self._write()
            if events & ~select.POLLOUT and (exited := self._hear(self._read(), alive=not self._stopped)):
                return exited
            if time.monotonic() > self._stopped_at + _STOP_PATIENCE:
                return Stopped()
            if not ready and time.monotonic() > give_up_at:
                raise Unresponsive

    @property
    def _stopped(self) -> bool:
        return self._stopped_at != math.inf

    def _write(self) -> None:
        try:
            del self._unsent[: self._talk.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # the job is dead, and the verdict will say why
        self._poll.register(self._talk, select.POLLIN | (select.POLLOUT if self._unsent else 0))

    def _read(self) -> bytes:
        try:
            if data := self._talk.recv(_CHUNK):
                return data
        except BlockingIOError:
            return b""
        except OSError:
            pass
        with suppress(KeyError):
            self._poll.unregister(self._talk)
        return b""

    def _read_output(self) -> None:
        if data := os.read(self._printed, _CHUNK):
            self._output.feed(data)
        else:
            self._poll.unregister(self._printed)

    def _log_the_rest(self) -> None:
        with suppress(BlockingIOError):
            self._output.feed(os.read(self._printed, _CHUNK))
        self._output.flush()

    def _last_words(self) -> ProcessExit[Any] | None:
        while data := self._read():
            if exited := self._hear(data, alive=False):
                return exited
        return None

    def _hear(self, data: bytes, *, alive: bool) -> ProcessExit[Any] | None:
        for line in self._lines.feed(data):
            self.heard = True
            try:
                message = wire.decode(line)
            except (ValueError, RecursionError):
                message = []
            match message:
                case ["call", int(number), str(name), dict(arguments)]:
                    if alive:
                        self.send(number, *self._answer(name, arguments))
                case ["tell", str(name), dict(arguments)]:
                    if not self._stopped:
                        self._answer(name, arguments)
                case ["returned", value, bool(reusable)]:
                    self._reusable = reusable and alive
                    return Returned(value)
                case ["raised", str(text)]:
                    return Raised(self._output.mask(text))
                case ["unloaded", str(text)]:
                    return NotLoaded(self._output.mask(text))
                case ["memory"]:
                    return OutOfMemory()
                case _:
                    return Crashed("The process wrote to its worker's socket. A tool must leave it alone.")
        if len(self._lines.rest) > wire.MESSAGE_BYTES:
            return Crashed(f"The process sent more than {wire.MESSAGE_BYTES >> 20} MiB in one message.")
        return None

    def _answer(self, name: str, arguments: dict[str, Any]) -> tuple[str | None, Any]:
        """The name of an error and its message, or None and the result."""
        if self._serve is None:
            return "Refused", f"{name} is not on offer to this process."
        try:
            return None, self._serve(name, arguments)
        except errors.LeaseLost:
            raise
        except errors.TickoverError as error:
            known = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
            return known.__name__, str(error)
        except ValueError as error:  # arguments that do not parse, which a model may have chosen
            return "Invalid", str(error)

    def _verdict(self) -> ProcessExit[Any]:
        try:
            verdict = self._leash.recv(64)
        except OSError:
            verdict = b""
        if self._stopped:
            return Stopped()
        if verdict == wire.TIMED_OUT:
            return TimedOut()
        if verdict == wire.OUT_OF_MEMORY:
            return OutOfMemory()
        if verdict == wire.NOT_STARTED:
            return NotStarted("The machine refused another process. Lower the worker's --concurrency.")
        if not verdict:
            return ServerDied("The fork server died, and the process with it.")
        if (code := int(verdict)) >= 0:
            return Crashed(f"The process exited with status {code} before it had finished.")
        names = {known.value: known.name for known in signal.Signals}
        return Crashed(f"The process was killed by {names.get(-code, f'signal {-code}')}.")
