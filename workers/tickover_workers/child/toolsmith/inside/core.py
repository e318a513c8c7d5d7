"""pydantic's compiled core, and its schemas for the standard library's types.

Importing pydantic and building a model takes several times as long as the rest of a call, while the
extension that does the validating loads in a few milliseconds.
"""

import sys
from enum import Enum, EnumType
from functools import cache
from importlib.machinery import PathFinder
from types import NoneType, UnionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Schema = dict[str, Any]

_EXTENSION = "pydantic_core._pydantic_core"
_SCALARS = {
    "builtins": ("str", "int", "float", "bool", "bytes"),
    "datetime": ("date", "time", "datetime", "timedelta"),
    "decimal": ("Decimal",),
    "uuid": ("UUID",),
}
"""The core calls each by its name in lower case."""
_ANY = {"type": "any"}
_HOOKS = ("__get_pydantic_core_schema__", "__get_validators__")


class NeedsPydantic(Exception):
    """Only the whole of pydantic can tell what these arguments mean."""


@cache
def extension() -> "Any":
    """Loaded without its package, whose import is slow too. A later import of that finds it here."""
    if _EXTENSION not in sys.modules:
        package = PathFinder.find_spec("pydantic_core")
        spec: Any = package and PathFinder.find_spec(_EXTENSION, package.submodule_search_locations)
        if spec:
            module = spec.loader.create_module(spec)
            spec.loader.exec_module(module)
            sys.modules[_EXTENSION] = module
        else:
            __import__(_EXTENSION)
    return sys.modules[_EXTENSION]


def validate(value: object, hint: object) -> object:
    """The value as pydantic would pass it. One that does not fit is left to pydantic, to say why."""
    described = schema(hint)
    if type(value) is hint:
        return value
    try:
        return extension().SchemaValidator(described).validate_python(value)
    except extension().ValidationError:
        raise NeedsPydantic from None


def schema(hint: "Any") -> "Schema":
    """The core schema that pydantic makes of an annotation."""
    origin, parts = getattr(hint, "__origin__", hint), getattr(hint, "__args__", ())
    if hint is None or hint is NoneType:
        return {"type": "none"}
    if hint is object or _is(hint, "typing", "Any"):
        return _ANY
    if hasattr(hint, "__metadata__"):  # Annotated, where all but text may be a constraint
        if any(type(note) is not str for note in hint.__metadata__):
            raise NeedsPydantic
        return schema(origin)
    if isinstance(hint, UnionType) or _is(origin, "typing", "Union"):
        return _union(parts)
    if _is(origin, "typing", "Literal") and parts:
        return {"type": "literal", "expected": list(parts)}
    if origin in (list, set, frozenset, dict, tuple):
        return _collection(origin, parts, bare=not hasattr(hint, "__args__"))
    if isinstance(hint, EnumType):
        return _enum(hint)
    return _scalar(hint)


def _is(hint: object, module: str, name: str) -> bool:
    """Without importing the module: a tool that uses the type has done so."""
    return module in sys.modules and hint is getattr(sys.modules[module], name)


def _scalar(hint: "Any") -> "Schema":
    if _is(hint, "pathlib", "Path") or _is(hint, "pathlib", "PosixPath"):
        function = {"type": "no-info", "function": hint}
        after = {"type": "function-after", "function": function, "schema": {"type": "str", "strict": True}}
        return {
            "type": "lax-or-strict",
            "lax_schema": after,
            "strict_schema": {"type": "is-instance", "cls": hint},
        }
    for module, names in _SCALARS.items():
        if any(_is(hint, module, name) for name in names):
            return {"type": hint.__name__.lower()}
    raise NeedsPydantic


def _union(parts: "tuple[Any, ...]") -> "Schema":
    choices = [schema(part) for part in parts if part is not NoneType]
    either = choices[0] if len(choices) == 1 else {"type": "union", "choices": choices}
    return either if len(choices) == len(parts) else {"type": "nullable", "schema": either}


def _collection(kind: type, parts: "tuple[Any, ...]", bare: bool) -> "Schema":
    if bare:
        parts = (object, object) if kind is dict else (object, ...) if kind is tuple else (object,)
    if kind is tuple and parts[1:] == (...,):
        return {"type": "tuple", "items_schema": [schema(parts[0])], "variadic_item_index": 0}
    inner = [schema(part) for part in parts]
    if kind is tuple:
        return {"type": "tuple", "items_schema": inner}
    if len(inner) != (2 if kind is dict else 1):
        raise NeedsPydantic
    if kind is dict:
        return {"type": "dict", "keys_schema": inner[0], "values_schema": inner[1]}
    return {"type": kind.__name__, "items_schema": inner[0]}


def _enum(hint: "Any") -> "Schema":
    members = list(hint.__members__.values())
    customised = getattr(hint._missing_, "__func__", None) is not vars(Enum)["_missing_"].__func__
    if not members or customised or any(hasattr(hint, hook) for hook in _HOOKS):
        raise NeedsPydantic
    base = next(({"sub_type": kind.__name__} for kind in (int, str, float) if issubclass(hint, kind)), {})
    return {"type": "enum", "cls": hint, "members": members, **base}
