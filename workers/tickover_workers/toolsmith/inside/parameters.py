"""A written function's parameters: their JSON Schema, and a call's arguments made to fit them.

Importing pydantic takes longer than all the rest of a call. So arguments that already are of plain
annotated types skip it, and it decides every other case.
"""

from types import FunctionType, GenericAlias, NoneType, UnionType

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
    if _fit_already(function, arguments):
        return arguments
    from pydantic import ValidationError

    model = _model(function)
    try:
        parsed = model.model_validate(arguments)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
        raise Misfit(f"The arguments do not fit. {'; '.join(faults)}") from None
    return {name.removeprefix("p_"): value for name, value in parsed}


def _fit_already(function: "Callable[..., Any]", arguments: "dict[str, Any]") -> bool:
    if not isinstance(function, FunctionType) or function.__code__.co_flags & _VARIADIC:
        return False
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    defaults = dict(
        zip(reversed(names[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False)
    )
    defaults |= function.__kwdefaults__ or {}
    if not {*names} - {*defaults} <= {*arguments} <= {*names}:
        return False
    if any(type(default) not in _PLAIN for default in defaults.values()):  # it may be a pydantic Field
        return False
    try:
        hints = {
            name: eval(hint, function.__globals__) if isinstance(hint, str) else hint
            for name, hint in function.__annotations__.items()
        }
    except NameError:
        return False
    return all(name in hints and _is(value, hints[name]) for name, value in arguments.items())


def _is(value: "Any", hint: "Any") -> bool:
    if isinstance(hint, UnionType):
        return any(_is(value, choice) for choice in hint.__args__)
    if not isinstance(hint, GenericAlias):
        return type(value) is hint
    if type(value) is not hint.__origin__:
        return False
    if isinstance(value, dict):
        return hint.__args__[0] is str and all(_is(item, hint.__args__[-1]) for item in value.values())
    return isinstance(value, list) and all(_is(item, hint.__args__[0]) for item in value)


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
