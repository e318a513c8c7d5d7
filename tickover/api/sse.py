"""A feed as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

from sse_starlette import EventSourceResponse, ServerSentEvent

from tickover.api.errors import describe
from tickover.client.awaitable import drain
from tickover.client.feeds import Feed
from tickover_store.errors import LimitExceeded, TickoverError

MOST = 500
_SEND_SECONDS = 60


class Streams:
    """Each open stream holds a thread and a Redis connection, so they are counted."""

    def __init__(self) -> None:
        self._room = asyncio.Semaphore(MOST)

    def respond(self, feed: Feed) -> EventSourceResponse:
        if self._room.locked():
            raise LimitExceeded(
                f"This server is at its limit of {MOST} open streams. Run another `tickover serve`."
            )
        return EventSourceResponse(self._frames(feed), sep="\n", send_timeout=_SEND_SECONDS)

    async def _frames(self, feed: Feed) -> AsyncIterator[ServerSentEvent]:
        async with self._room, aclosing(drain(feed)) as events:
            try:
                async for event in events:
                    yield ServerSentEvent(event.model_dump_json(), event=event.type, id=event.id)
            except TickoverError as error:
                yield ServerSentEvent(describe(error)[1].model_dump_json(), event="stream.failed")
