"""What passes between the processes.

A request to the server is `REQUEST` plus three descriptors, so the server never sees a payload or a secret:

    talk     worker <-> job      one JSON array per line
    output   job -> worker       the job's standard output and error
    leash    worker <-> server   the worker lets go to have the job killed; the server says how it ended

A process may serve one job after another. The worker then sends a new `REQUEST` on the leash, before each job
and after it.
"""

import json
import struct
from typing import Any

from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

REQUEST = struct.Struct("dq")
"""Seconds allowed and bytes allowed. Zero stands for no limit."""

MESSAGE_BYTES = 256 << 20

# The server's verdicts. Any other is an exit code, negative for a signal.
TIMED_OUT = b"timeout"
OUT_OF_MEMORY = b"memory"
NOT_STARTED = b"unstarted"

_ENCODER = json.JSONEncoder(separators=(",", ":"), default=to_jsonable_python)


def limits(seconds: float | None, memory: int | None) -> bytes:
    return REQUEST.pack(0 if seconds is None else max(seconds, 1e-6), memory or 0)


def encode(*message: object) -> bytes:
    try:
        return to_json(message) + b"\n"
    except PydanticSerializationError:  # half of a surrogate pair, which only an escape can carry
        return _ENCODER.encode(message).encode() + b"\n"


def decode(line: bytes) -> list[Any]:
    message: list[Any] = json.loads(line.decode())
    return message


class LineSplitter:
    """Cuts a stream into lines, in time proportional to its length."""

    def __init__(self) -> None:
        self.rest = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *lines, tail = data.split(b"\n")
        if lines and self.rest:
            lines[0] = bytes(self.rest) + lines[0]
            self.rest.clear()
        self.rest += tail
        return lines
