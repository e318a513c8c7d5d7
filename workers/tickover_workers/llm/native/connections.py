"""The event loop and the clients that a process keeps from call to call, and with them its connections."""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, TypeVar

from pydantic_ai.models import Model

from tickover_workers.common.awaiting import RESTING, awaited
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.llm.native import providers

_Result = TypeVar("_Result")
_kept: dict[str, tuple[Endpoint, Model]] = {}


def run(call: Coroutine[Any, Any, _Result]) -> _Result:
    """On the kept loop, unless a runner calls from a loop or a thread of its own."""
    if threading.current_thread() is threading.main_thread() and not asyncio._get_running_loop():
        return _loop().run_until_complete(call)
    result: _Result = awaited(call)
    return result


@asynccontextmanager
async def model(endpoint: Endpoint) -> AsyncIterator[Model]:
    """A connection belongs to the loop that opened it, so any other loop gets a client for one call."""
    if asyncio.get_running_loop() is not _loop():
        async with providers.http_client(endpoint) as http:
            yield providers.model_for(endpoint, http)
        return
    if endpoint.name not in _kept or _kept[endpoint.name][0] != endpoint:
        _kept[endpoint.name] = endpoint, providers.model_for(endpoint, providers.http_client(endpoint))
    yield _kept[endpoint.name][1]


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(thread_name_prefix=RESTING))  # it looks up addresses
    return loop
