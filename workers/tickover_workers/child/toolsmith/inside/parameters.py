"""A written function's parameters: their JSON Schema, and a call's arguments made to fit them.

Importing pydantic takes longer than all the rest of a call. So arguments of the standard library's types go
straight to its core, and it decides every other case and words every error.
"""

from types import FunctionType

from tickover_workers.child.toolsmith.inside import core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from pydantic import BaseModel

_VARIADIC = 0x4 | 0x8


class Misfit(ValueError):
    """The arguments do not fit the parameters."""


def schema(function: "Callable[..., Any]", notes: dict[str, str]) -> "dict[str, Any]":
    result = _model(function).model_json_schema()
    for name, described in result["properties"].items():
        if name in notes:
            described.setdefault("description", notes[name])
    return result


def bind(function: "Callable[..., Any]", arguments: "dict[str, Any]") -> "dict[str, Any]":
    try:
        return _with_core(function, arguments)
    except core.NeedsPydantic:
        return _with_pydantic(function, arguments)


def _with_pydantic(function: "Callable[..., Any]", arguments: "dict[str, Any]") -> "dict[str, Any]":
    from pydantic import ValidationError

    model = _model(function)
    try:
        parsed = model.model_validate(arguments)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
        raise Misfit(f"The arguments do not fit. {'; '.join(faults)}") from None
    return {name.removeprefix("p_"): value for name, value in parsed}


def _with_core(function: "Callable[..., Any]", arguments: "dict[str, Any]") -> "dict[str, Any]":
    if not isinstance(function, FunctionType) or function.__code__.co_flags & _VARIADIC:
        raise core.NeedsPydantic
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    defaults = dict(
        zip(reversed(names[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False)
    )
    defaults |= function.__kwdefaults__ or {}
    if not {*names} - {*defaults} <= {*arguments} <= {*names} & {*function.__annotations__}:
        raise core.NeedsPydantic
    try:
        hints = {
            name: eval(hint, function.__globals__) if isinstance(hint, str) else hint
            for name, hint in function.__annotations__.items()
        }
    except NameError:
        raise core.NeedsPydantic from None
    for name, default in defaults.items():  # either of these raises for a pydantic Field
        core.schema(type(default))
        if hasattr(hints.get(name), "__metadata__"):
            core.schema(hints[name])
    return {name: core.validate(value, hints[name]) for name, value in arguments.items()}


def _model(function: "Callable[..., Any]") -> "type[BaseModel]":
    from inspect import signature
    from typing import Annotated, get_type_hints

    from pydantic import ConfigDict, Field, create_model

    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, parameter in signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"a tool takes only named parameters, so replace {parameter}")
        if name not in hints:
            raise TypeError(f"the parameter {name} needs a type annotation")
        default = ... if parameter.default is parameter.empty else parameter.default
        # The prefix allows names that a pydantic field cannot have.
        fields[f"p_{name}"] = Annotated[hints[name], Field(alias=name)], default
    return create_model("ToolInput", __config__=ConfigDict(extra="forbid"), **fields)
