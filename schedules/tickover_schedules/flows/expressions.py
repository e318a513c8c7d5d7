"""CEL expressions over `input` and `nodes`: edge conditions, and the values that nodes select."""

import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from pydantic import JsonValue

from tickover_store.errors import Invalid
from tickover_store.extras import require

_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_MENTION = re.compile(rf"(?<![\w.])nodes\s*(?:\.\s*(\w+)\b(?!\s*\()|\[\s*({_STRING})\s*\])|{_STRING}")
_STATUS = re.compile(r"^(?:[A-Z_]+: )+|<input>:|\(in container ''\)|\[[A-Z_]+\]")


class BadExpression(Invalid):
    """It does not compile, or has no value for this data."""


def named_nodes(expression: str) -> list[str]:
    """The nodes that it reads by name, as `nodes.plan` or `nodes['plan']`."""
    return [dotted or indexed[1:-1] for dotted, indexed in _MENTION.findall(expression) if dotted or indexed]


def result_type(expression: str) -> str:
    """What it gives, such as `bool` or `list`, or `dyn` when only a run can tell."""
    return str(_compiled(expression).return_type().name()).partition("<")[0].lower()


def evaluate(expression: str, input: JsonValue, nodes: Mapping[str, JsonValue]) -> JsonValue:
    variables = {"input": input, "nodes": dict(nodes)}
    data = {name: _within_range(value) for name, value in variables.items() if name in expression}
    result = _compiled(expression).eval(data=data)
    # The library returns a failure as a value, which would pass for true.
    if result.type().name() == "ERROR":
        raise BadExpression(_plain(result.value()))
    try:
        value: JsonValue = json.loads(json.dumps(result.plain_value(), allow_nan=False))
    except (TypeError, ValueError):
        raise BadExpression("Its value is not JSON. Convert it with string().") from None
    return value


@cache
def _environment() -> Any:
    cel = require("cel_expr_python.cel", "cel")
    strings = require("cel_expr_python.ext.ext_strings", "cel")
    variables = {"input": cel.Type.DYN, "nodes": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)}
    return cel.NewEnv(variables=variables, extensions=[strings.ExtStrings()])


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> Any:
    try:
        return _environment().compile(expression)
    except RuntimeError as error:
        raise BadExpression(_plain(str(error).partition("\n")[0])) from None


def _plain(message: str) -> str:
    return f"{_STATUS.sub('', message).strip().rstrip('.')[:300]}."


def _within_range(value: JsonValue) -> JsonValue:
    """One integer past 64 bits, anywhere in the data, would fail every expression."""
    if isinstance(value, dict):
        return {key: _within_range(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_within_range(item) for item in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return float(str(value))
    return value
