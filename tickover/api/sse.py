"""A feed as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.types import Receive, Scope, Send

from tickover.api.errors import describe
from tickover.operations.async_feeds import drain
from tickover.operations.events import Feed
from tickover_store.model.errors import LimitExceeded, TickoverError

MOST = 500
_SEND_SECONDS = 60


class _Response(EventSourceResponse):
    """Takes its place as it starts, on the event loop, so that a burst cannot overshoot the limit."""

    def __init__(self, feed: Feed, room: asyncio.Semaphore) -> None:
        super().__init__(_frames(feed), sep="\n", send_timeout=_SEND_SECONDS)
        self._room = room

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._room.locked():
            raise LimitExceeded(
                f"This server is at its limit of {MOST} open streams. Run another `tickover serve`."
            )
        async with self._room:
            await super().__call__(scope, receive, send)


class Streams:
    """Each open stream holds a thread and a Redis connection, so they are counted."""

    def __init__(self) -> None:
        self._room = asyncio.Semaphore(MOST)

    def respond(self, feed: Feed) -> EventSourceResponse:
        return _Response(feed, self._room)


async def _frames(feed: Feed) -> AsyncIterator[ServerSentEvent]:
    async with aclosing(drain(feed)) as events:
        try:
            async for event in events:
                yield ServerSentEvent(event.model_dump_json(), event=event.type, id=event.id)
        except TickoverError as error:
            yield ServerSentEvent(describe(error)[1].model_dump_json(), event="stream.failed")
