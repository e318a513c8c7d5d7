"""llama.cpp sends a Responses function call with no `id`, and pydantic-ai then drops its arguments."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress

import httpx2

from tickover_store.model.limits import FILE_BYTES


async def add_missing(response: httpx2.Response) -> None:
    """A response hook. Such a server's deltas name the call by its `call_id`, so that becomes its `id`."""
    if isinstance(response.stream, httpx2.AsyncByteStream) and "content-encoding" not in response.headers:
        response.stream = _StreamWithIds(response.stream)


class _StreamWithIds(httpx2.AsyncByteStream):
    """Passes an event stream on, line by line."""

    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        pending = b""
        async for chunk in self._stream:
            *lines, pending = (pending + chunk).split(b"\n")
            yield b"".join(_mended(line) + b"\n" for line in lines)
            if len(pending) > FILE_BYTES:
                raise httpx2.ReadError("a line of the response is over 16 MiB")
        yield pending

    async def aclose(self) -> None:
        await self._stream.aclose()


def _mended(line: bytes) -> bytes:
    if line.startswith(b"data:") and b'"call_id"' in line:
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            event = json.loads(line.removeprefix(b"data:"))
            if not event["item"].get("id"):
                event["item"]["id"] = event["item"]["call_id"]
                return b"data: " + json.dumps(event).encode()
    return line
