"""Python functions as tools."""

from collections.abc import Callable
from typing import Any

from tickover_workers.child.tools.decorator import OPTIONS
from tickover_workers.child.tools.signatures import signature_of
from tickover_workers.child.tools.tool import Call, Tool


def from_function(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    description: str | None = None,
    idempotent: bool | None = None,
    serial: bool | None = None,
) -> Tool:
    """Describe a function by its signature and docstring. Options left out come from `@tool`.

    A parameter annotated `Call` is hidden from the model and receives the call itself.
    """
    signature = signature_of(function)
    marked = getattr(function, OPTIONS, {})

    def run(call: Call) -> Any:
        return signature.invoke(function, call)

    return Tool(
        name=name or signature.name,
        description=description or signature.description,
        parameters=signature.parameters,
        run=run,
        idempotent=marked.get("idempotent", False) if idempotent is None else idempotent,
        serial=marked.get("serial", False) if serial is None else serial,
    )
