"""Checking what a model wrote against a JSON Schema."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.validators import extend, validator_for
from pydantic import JsonValue
from referencing import Registry

from tickover_workers.child.tools.strict_json import load

_SHOWN = 5
_EXAMPLES = {"date": "2030-01-31", "date-time": "2030-01-31T09:00:00Z", "time": "09:00:00Z"}


def faults(schema: Mapping[str, Any], value: JsonValue, *, formats: bool = False) -> list[str]:
    """The first few ways in which the value misses the schema, in words that a model can act on.

    With `formats`, a string must also be what its `format` says, such as a date.
    """
    return [
        f"{'.'.join(map(str, error.absolute_path))}: {error.message[:300]}{_example(error)}".removeprefix(
            ": "
        )
        for error in _errors(schema, value, _SHOWN, formats=formats)
    ]


def _example(error: ValidationError) -> str:
    example = _EXAMPLES.get(str(error.validator_value)) if error.validator == "format" else None
    return f", such as {example}" if example else ""


def mended(schema: Mapping[str, Any], arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """Undo two habits of small models: quoting a number or a list, and sending null for "not given"."""
    result = dict(arguments)
    misfits = {error.absolute_path[0] for error in _errors(schema, arguments) if error.path}
    for name in map(str, misfits):
        value = arguments[name]
        if value is None and name not in schema.get("required", ()):
            del result[name]
        elif isinstance(value, str):
            with suppress(ValueError):
                result[name] = load(value)
    return result


def _errors(
    schema: Mapping[str, Any], value: JsonValue, most: int | None = None, *, formats: bool = False
) -> list[ValidationError]:
    checker = Draft202012Validator.FORMAT_CHECKER if formats else None

    def found_by(kind: Any) -> list[ValidationError]:
        # With an empty registry a remote `$ref` is an error instead of a download.
        return list(
            islice(kind(schema, registry=Registry(), format_checker=checker).iter_errors(value), most)
        )

    kind = validator_for(schema, default=Draft202012Validator)
    try:
        return found_by(kind)
    except re.error:
        return found_by(_lenient(kind))


@cache
def _lenient(kind: Any) -> Any:
    r"""Leaves to the tool a pattern that JavaScript or pydantic reads and Python cannot, such as `\p{L}`."""

    def pattern(*arguments: Any) -> Iterator[ValidationError]:
        with suppress(re.error):
            yield from kind.VALIDATORS["pattern"](*arguments)

    return extend(kind, {"pattern": pattern})  # type: ignore[no-untyped-call]
