"""A feed for asyncio."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor

from tickover.operations import events
from tickover_store.model.event import Event


async def drain(feed: events.Feed) -> AsyncGenerator[Event, None]:
    """A feed blocks for as long as it is read, so it gets its own thread, not one of the loop's."""
    loop = asyncio.get_running_loop()
    thread = ThreadPoolExecutor(1, "tickover-feed")

    def advance() -> Event | bool | None:
        return next(feed, False)

    try:
        while (item := await loop.run_in_executor(thread, advance)) is not False:
            if isinstance(item, Event):
                yield item
    finally:
        thread.shutdown(wait=False)
