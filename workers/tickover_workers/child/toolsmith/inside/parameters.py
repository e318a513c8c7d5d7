"""A written function's parameters: their JSON Schema, and a call's arguments made to fit them.

Importing pydantic takes longer than all the rest of a call. So arguments that already are of plain
annotated types skip it, and it decides every other case.
"""

import sys
from types import FunctionType, NoneType, UnionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from pydantic import BaseModel

_PLAIN = (str, int, float, bool, NoneType, list, dict)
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
    if (fitted := _without_pydantic(function, arguments)) is not None:
        return fitted
    from pydantic import ValidationError

    model = _model(function)
    try:
        parsed = model.model_validate(arguments)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
        raise Misfit(f"The arguments do not fit. {'; '.join(faults)}") from None
    return {name.removeprefix("p_"): value for name, value in parsed}


def _without_pydantic(function: "Callable[..., Any]", arguments: "dict[str, Any]") -> "dict[str, Any] | None":
    if not isinstance(function, FunctionType) or function.__code__.co_flags & _VARIADIC:
        return None
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    defaults = dict(
        zip(reversed(names[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False)
    )
    defaults |= function.__kwdefaults__ or {}
    if not {*names} - {*defaults} <= {*arguments} <= {*names}:
        return None
    if any(type(default) not in _PLAIN for default in defaults.values()):  # it may be a pydantic Field
        return None
    try:
        hints = {
            name: eval(hint, function.__globals__) if isinstance(hint, str) else hint
            for name, hint in function.__annotations__.items()
        }
    except NameError:
        return None
    fitted = {
        name: float(value) if hints.get(name) is float and type(value) is int else value
        for name, value in arguments.items()
    }
    return fitted if all(_is(value, hints.get(name)) for name, value in fitted.items()) else None


def _is(value: "Any", hint: "Any") -> bool:
    if type(hint) is type:
        return type(value) is hint
    origin, parts = getattr(hint, "__origin__", None), list(getattr(hint, "__args__", ()))
    typing = sys.modules.get("typing")
    if hasattr(hint, "__metadata__"):  # Annotated, perhaps with constraints
        return False
    if isinstance(hint, UnionType) or (typing and origin is typing.Union):
        return any(_is(value, part) for part in parts)
    if typing and origin is typing.Literal:
        return any(type(value) is type(part) and value == part for part in parts)
    if origin is list and type(value) is list and len(parts) == 1:
        return all(_is(item, parts[0]) for item in value)
    if origin is dict and type(value) is dict and len(parts) == 2:
        return parts[0] is str and all(_is(item, parts[1]) for item in value.values())
    return bool(typing and hint is typing.Any)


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
