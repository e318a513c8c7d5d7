"""Waiting for a coroutine from code that is not async, whether or not a loop is running."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

RESTING = "tickover-resting"
"""The start of the name of a thread that does nothing between tasks, and so may outlast one."""


def awaited(result: Any) -> Any:
    """The result itself, or what it comes to if it is awaitable."""
    if not inspect.isawaitable(result):
        return result

    async def wait(awaitable: Awaitable[Any]) -> Any:
        return await awaitable

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(contextvars.copy_context().run, asyncio.run, wait(result)).result()
    return asyncio.run(wait(result))
