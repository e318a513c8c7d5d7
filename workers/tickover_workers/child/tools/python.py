"""Python functions as tools."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tickover_workers.child.tools.decorator import OPTIONS
from tickover_workers.child.tools.signatures import layers, signature_of
from tickover_workers.child.tools.tool import Tool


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
    written, parameters = signature.declaration
    marked: dict[str, bool] = next(filter(None, (getattr(f, OPTIONS, None) for f in layers(function))), {})
    return Tool(
        name=name or signature.name,
        description=description or written,
        parameters=parameters,
        run=partial(signature.invoke, function),
        normalize=signature.normalize,
        idempotent=marked.get("idempotent", False) if idempotent is None else idempotent,
        serial=marked.get("serial", False) if serial is None else serial,
    )
