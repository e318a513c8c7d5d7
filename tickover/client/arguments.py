"""Refuses a wrongly typed argument by name, before it can fail obscurely or reach the store."""

import functools
import inspect
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, cast, get_args, get_origin

from tickover_store.model.errors import Invalid

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def checked(method: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Check the class of each argument against its annotation. What it holds is left to the method."""
    parameters = inspect.signature(method).parameters
    allowed = {name: _classes(parameter.annotation) for name, parameter in parameters.items()}

    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        for name, value in [*zip(allowed, args, strict=False), *kwargs.items()]:
            classes = allowed.get(name, (object,))  # Python itself refuses an unknown name
            if not isinstance(value, classes):
                wanted = " or ".join(each.__name__ for each in classes if each is not NoneType)
                hint = " Pass its `id`." if hasattr(value, "id") else ""
                raise Invalid(f"`{name}` must be {wanted}, not {type(value).__name__}.{hint}")
        return method(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await cast(Any, call)(*args, **kwargs)

    wrapper: Any = call_async if inspect.iscoroutinefunction(method) else call
    return functools.wraps(method)(wrapper)


def _classes(annotation: Any) -> tuple[type, ...]:
    origin = get_origin(annotation) or annotation
    if origin in (Union, UnionType):
        return tuple(each for member in get_args(annotation) for each in _classes(member))
    if origin is float:
        return (float, int)
    return (origin,) if isinstance(origin, type) and origin is not inspect.Parameter.empty else (object,)
