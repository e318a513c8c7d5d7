"""A function's annotations as types, and the descriptions that are written inside them."""

import dataclasses
import inspect
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, NotRequired, Required, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel
from typing_extensions import Doc, is_typeddict


def evaluated(annotations: Mapping[str, object], owner: object) -> dict[str, Any]:
    """As the module of `owner` means them, even if it imports a name only under `TYPE_CHECKING`."""
    scope = getattr(owner, "__globals__", None) or getattr(inspect.getmodule(owner), "__dict__", {})
    late = {each.__name__: each for each in getattr(owner, "__type_params__", ())}
    while True:
        try:
            return get_type_hints(SimpleNamespace(__annotations__=annotations), scope, late, True)
        except NameError as error:
            if not error.name or error.name in late or not (path := _imports(scope).get(error.name)):
                raise
            late[error.name] = pkgutil.resolve_name(path)


def _imports(scope: Mapping[str, Any]) -> dict[str, str]:
    """What the module's source imports under each name, whether or not those lines ran."""
    import griffe  # noqa: PLC0415 (slow to import, and few modules need it)

    if not (file := scope.get("__file__")):
        return {}
    source = inspect.getsource(sys.modules[scope["__name__"]])
    return griffe.visit(scope["__name__"], Path(file), source).imports


def description(kind: object) -> str | None:
    """The text in `Annotated[str, "text"]` or `Annotated[str, Doc("text")]`, which may be optional."""
    origin, inside = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _text_among(inside[1:]) or description(inside[0])
    if origin in (Union, UnionType, Required, NotRequired):
        return next(filter(None, map(description, inside)), None)
    return None


def _text_among(metadata: Iterable[object]) -> str | None:
    texts = [each.documentation if isinstance(each, Doc) else each for each in metadata]
    return next((inspect.cleandoc(text) for text in reversed(texts) if isinstance(text, str)), None)


def field_descriptions(kinds: Iterable[Any], seen: set[type]) -> Iterator[tuple[str, str, str]]:
    """The class, the field and its text, for every model, dataclass and TypedDict within these types."""
    for kind in kinds:
        yield from field_descriptions(get_args(kind), seen)
        if isinstance(kind, type) and kind not in seen:
            seen.add(kind)
            fields = _fields(kind)
            for name, inner in fields.items():
                if text := description(inner):
                    yield kind.__name__, name, text
            yield from field_descriptions(fields.values(), seen)


def _fields(kind: type) -> dict[str, Any]:
    if issubclass(kind, BaseModel):
        return {field.alias or name: field.rebuild_annotation() for name, field in kind.model_fields.items()}
    if is_typeddict(kind) or dataclasses.is_dataclass(kind):
        with suppress(NameError):  # pydantic also finds a name that is local to a function
            return get_type_hints(kind, include_extras=True)
    return {}


def keys(typed_dict: Any) -> Iterator[tuple[str, Any, bool]]:
    """The name and type of each key of a TypedDict, and whether it is required."""
    for name, kind in get_type_hints(typed_dict, include_extras=True).items():
        if (origin := get_origin(kind)) in (Required, NotRequired):
            yield name, get_args(kind)[0], origin is Required
        else:
            yield name, kind, name in typed_dict.__required_keys__
