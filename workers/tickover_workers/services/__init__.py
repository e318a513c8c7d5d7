"""What a task's process may ask of its worker, which alone can reach the store.

`host.call("memory.remember", key=..., text=...)` in the process runs `remember(run, key, text)` from the
module `memory` in this package. Only functions marked `@service` can be reached.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ConfigDict, JsonValue, validate_call
from pydantic_core import to_jsonable_python

if TYPE_CHECKING:
    from tickover_workers.attempts.run import Run

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SERVICES: dict[str, Callable[..., Any]] = {}


def service(function: _Function) -> _Function:
    """Offer `function(run, ...)` to task processes. Its arguments are parsed by their annotations."""
    name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
    _SERVICES[name] = validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)
    return function


def serve(run: "Run", name: str, arguments: dict[str, JsonValue]) -> JsonValue:
    if name not in _SERVICES:
        import_module(f"{__name__}.{name.partition('.')[0]}")
    result: JsonValue = to_jsonable_python(_SERVICES[name](run, **arguments))
    return result
