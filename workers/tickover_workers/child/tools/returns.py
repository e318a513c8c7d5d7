"""What an operator's function returns: awaited if need be, and made into JSON."""

import asyncio
import contextvars
import inspect
import json
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python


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


def as_json(value: object, *, strict: bool = False) -> JsonValue:
    """NaN and Infinity become strings. So does an object of an unknown class, unless `strict` refuses it."""
    plain: JsonValue = to_jsonable_python(value, fallback=None if strict else str)
    return plain if isinstance(plain, str) else json.loads(json.dumps(plain), parse_constant=str)
