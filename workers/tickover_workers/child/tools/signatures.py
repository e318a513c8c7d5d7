"""A function's signature and docstring as a JSON Schema, and a call's arguments as its parameters."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from tickover_store.model.errors import Invalid
from tickover_store.model.text import describe_faults
from tickover_workers.child.tools.returns import as_json
from tickover_workers.child.tools.tool import Call, ToolError
from tickover_workers.common.awaiting import awaited

_ARGS = re.compile(r"^(?:Args|Arguments|Parameters):[ \t]*\n((?:[ \t]+.*\n?|\n)+)", re.MULTILINE)
_ARG = re.compile(r"^(\w+)(?: \([^)]*\))?:(.*(?:\n[ \t]+.*)*)", re.MULTILINE)

# Building a schema costs more than the rest of a short task. The fork server fills this for the
# built-in groups, whose tools are new closures over the same code in every attempt.
_KNOWN: dict[object, "Signature"] = {}


class _Untitled(GenerateJsonSchema):
    """Leaves out the titles that pydantic would give fields, which would only cost tokens."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


@dataclass(frozen=True)
class Signature:
    """A function as a model is told of it, and the means to call it with what the model sends."""

    name: str
    description: str
    parameters: dict[str, JsonValue]
    declared: inspect.Signature
    parser: type[BaseModel]

    def invoke(self, function: Callable[..., Any], call: Call) -> JsonValue:
        try:
            parsed = self.parser.model_validate(call.arguments)
        except ValidationError as error:
            raise ToolError(
                f"The arguments do not fit {self.name}. {describe_faults(error.errors())}"
            ) from None
        positional: list[Any] = []
        named: dict[str, Any] = dict(parsed.model_extra or {})
        for parameter in self.declared.parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            value = call if parameter.annotation is Call else getattr(parsed, _field(parameter))
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                named[parameter.name] = value
        return as_json(awaited(function(*positional, **named)))


def signature_of(function: Callable[..., Any]) -> Signature:
    plain = function.__func__ if inspect.ismethod(function) else function
    if not inspect.isfunction(plain) or hasattr(plain, "__wrapped__") or hasattr(plain, "__signature__"):
        return _read(function)
    key = (
        plain is function,
        plain.__code__,
        plain.__name__,
        plain.__doc__,
        plain.__defaults__,
        *(plain.__kwdefaults__ or {}).items(),
        *plain.__annotations__.values(),
    )
    try:
        known = _KNOWN.get(key)
    except TypeError:  # a default that cannot be hashed
        return _read(function)
    return known or _KNOWN.setdefault(key, _read(function))


def _field(parameter: inspect.Parameter) -> str:
    """A prefix lets a parameter be called `schema`, `copy` or `_id`, which a pydantic field cannot."""
    return f"p_{parameter.name}"


def _read(function: Callable[..., Any]) -> Signature:
    named = function.func if isinstance(function, functools.partial) else function
    name = getattr(named, "__name__", type(named).__name__)
    description, notes = _split(inspect.getdoc(named) or name.replace("_", " "))
    try:
        declared = inspect.signature(function, eval_str=True)
        parser = _parser(name, declared, notes)
        schema = parser.model_json_schema(schema_generator=_Untitled)
    except (NameError, TypeError, ValueError, PydanticUserError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise Invalid(
            f"The function {name} cannot be a tool: {cause}. "
            "Annotate its parameters with types that JSON can carry, imported at the top of its module."
        ) from None
    del schema["title"]
    return Signature(name, description, schema, declared, parser)


def _parser(name: str, declared: inspect.Signature, notes: dict[str, str]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    config = ConfigDict(extra="forbid")
    for parameter in declared.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            config = ConfigDict(extra="allow")
        elif parameter.kind is not parameter.VAR_POSITIONAL and parameter.annotation is not Call:
            kind = Any if parameter.annotation is parameter.empty else parameter.annotation
            described: dict[str, Any] = (
                {"description": notes[parameter.name]} if parameter.name in notes else {}
            )
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[_field(parameter)] = (Annotated[kind, Field(alias=parameter.name, **described)], default)
    return create_model(name, __config__=config, **fields)


def _split(docstring: str) -> tuple[str, dict[str, str]]:
    """The description, and what its `Args:` section says of each parameter."""
    section = _ARGS.search(docstring)
    if section is None:
        return docstring, {}
    entries = _ARG.findall(inspect.cleandoc("\n" + section[1]))
    return _ARGS.sub("", docstring).strip(), {name: " ".join(text.split()) for name, text in entries}
