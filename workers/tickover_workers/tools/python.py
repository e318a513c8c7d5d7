"""Python functions as tools.

Operators' modules import `tool` and `current` from here, so this file imports nothing heavy.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

from tickover_store.model.errors import Refused

if TYPE_CHECKING:
    from tickover_store.model.task import Task
    from tickover_workers.tools.tool import Call, Tool

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = "__tickover_tool__"


class Current(NamedTuple):
    """The tool call in progress."""

    key: str
    """The same on every attempt of this call and different for every other: an idempotency key."""
    task: "Task"


running: ContextVar[Current] = ContextVar("running")


def current() -> Current:
    """The call that this code is serving. Available inside a tool or a runner."""
    try:
        return running.get()
    except LookupError:
        raise Refused(
            "tickover.current() was called outside a tool call. "
            "Read it in the tool's own function and pass the key to any thread that you start."
        ) from None


@overload
def tool(function: _Function, /) -> _Function: ...
@overload
def tool(*, idempotent: bool = False, serial: bool = False) -> Callable[[_Function], _Function]: ...
def tool(function: Any = None, /, *, idempotent: bool = False, serial: bool = False) -> Any:
    """Mark a typed function, sync or async, as a tool. It remains an ordinary function.

    Args:
        idempotent: A call that a crash cut off runs again. Otherwise the model is told that its
            outcome is unknown.
        serial: It never runs beside another call of the same turn.
    """

    def mark(function: _Function) -> _Function:
        setattr(function, _OPTIONS, {"idempotent": idempotent, "serial": serial})
        return function

    return mark if function is None else mark(function)


def from_function(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    description: str | None = None,
    idempotent: bool | None = None,
    serial: bool | None = None,
) -> "Tool":
    """Describe a function by its signature and docstring. Options left out come from `@tool`.

    A parameter annotated `Call` is hidden from the model and receives the call itself.
    """
    from tickover_workers.tools.signatures import signature_of
    from tickover_workers.tools.tool import Tool

    signature = signature_of(function)
    marked = getattr(function, _OPTIONS, {})

    def run(call: "Call") -> Any:
        return signature.invoke(function, call)

    return Tool(
        name=name or signature.name,
        description=description or signature.description,
        parameters=signature.parameters,
        run=run,
        idempotent=marked.get("idempotent", False) if idempotent is None else idempotent,
        serial=marked.get("serial", False) if serial is None else serial,
    )
