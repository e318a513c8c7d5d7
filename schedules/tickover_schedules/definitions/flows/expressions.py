"""CEL expressions over `input` and `nodes`: edge conditions, and the values that nodes select."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

from pydantic import JsonValue

from tickover_schedules.definitions.flows import paths
from tickover_store.common.extras import require
from tickover_store.model.errors import Invalid

_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_MENTION = re.compile(rf"(?<![\w.])nodes\s*(?:\.\s*(\w+)\b(?!\s*\()|\[\s*({_STRING})\s*\])|{_STRING}")
_STATUS = re.compile(r"^(?:[A-Z_]+: )+|<input>:|\(in container ''\)|\[[A-Z_]+\]")
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_JARGON = {
    "Applying SELECT to non-message type": "It reads a field of what is not an object, such as text",
    "Iteration budget exceeded": "It goes through more than 10,000 items. Do that in a function node",
}


class BadExpression(Invalid):
    """It does not compile, or has no value for this data."""


def named_nodes(expression: str) -> list[str]:
    """The nodes that it reads by name, as `nodes.plan` or `nodes['plan']`."""
    return [dotted or indexed[1:-1] for dotted, indexed in _MENTION.findall(expression) if dotted or indexed]


def result_type(expression: str) -> str:
    """What it gives, such as `bool` or `list`, or `dyn` when only a run can tell."""
    return str(_compiled(expression).return_type().name()).partition("<")[0].lower()


def evaluate(expression: str, input: JsonValue, nodes: Mapping[str, JsonValue]) -> JsonValue:
    variables: JsonValue = {"input": input, "nodes": dict(nodes)}
    if path := paths.sole(expression):
        with suppress(KeyError):
            return paths.follow(variables, path)
    # Conditions are evaluated again at every step, and the library copies all that it is given.
    data = _digestible(paths.pruned(variables, paths.reach(expression)))
    try:
        result = _compiled(expression).eval(data=data)
    except RuntimeError as error:
        raise BadExpression(_plain(str(error))) from None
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
    said = _STATUS.sub("", message).strip().rstrip(".")[:300]
    return f"{_JARGON.get(said, said)}."


def _digestible(value: JsonValue) -> JsonValue:
    """The library cuts text short at a NUL, and fails on a lone surrogate or an integer past 64 bits."""
    if isinstance(value, str):
        return _UNREADABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_UNREADABLE.sub("\ufffd", key): _digestible(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_digestible(item) for item in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return float(str(value))
    return value
