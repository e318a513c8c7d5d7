"""Checking what a model wrote against a JSON Schema."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from pydantic import JsonValue
from referencing import Registry

_SHOWN = 5


def faults(schema: Mapping[str, Any], value: JsonValue) -> list[str]:
    """The first few ways in which the value misses the schema, in words that a model can act on."""
    return [
        f"{'.'.join(map(str, error.absolute_path))}: {error.message[:300]}".removeprefix(": ")
        for error in islice(_validator(schema).iter_errors(value), _SHOWN)
    ]


def mended(schema: Mapping[str, Any], arguments: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """Undo two habits of small models: quoting a number or a list, and sending null for "not given"."""
    result = dict(arguments)
    misfits = {error.absolute_path[0] for error in _validator(schema).iter_errors(arguments) if error.path}
    for name in map(str, misfits):
        value = arguments[name]
        if value is None and name not in schema.get("required", ()):
            del result[name]
        elif isinstance(value, str):
            with suppress(ValueError, RecursionError):
                result[name] = json.loads(value)
    return result


def _validator(schema: Mapping[str, Any]) -> Any:
    # With an empty registry a remote `$ref` is an error instead of a download.
    return validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())
