"""Which parts of its data an expression can reach, as far as its text tells."""

import re
from functools import lru_cache

from pydantic import JsonValue

Path = tuple[str, ...]
"""A variable, then the keys that lead into it."""

_KEY = r"""\s*\.\s*(\w+)\b(?!\s*\()|\s*\[\s*'([\w-]+)'\s*\]|\s*\[\s*"([\w-]+)"\s*\]"""
_PATH = re.compile(rf"\b(input|nodes)\b((?:{_KEY})*)")


@lru_cache(maxsize=4096)
def reach(expression: str) -> tuple[Path, ...]:
    """It reads nothing outside these. Words in a string or a comment only ever add to them."""
    return tuple(
        (found[1], *map("".join, re.findall(_KEY, found[2]))) for found in _PATH.finditer(expression)
    )


def sole(expression: str) -> Path | None:
    """The path, if that is all there is to the expression."""
    return reach(expression)[0] if _PATH.fullmatch(expression.strip()) else None


def follow(value: JsonValue, path: Path) -> JsonValue:
    """Raises KeyError if the path leads nowhere."""
    for key in path:
        if not isinstance(value, dict):
            raise KeyError(key)
        value = value[key]
    return value


def pruned(value: JsonValue, paths: tuple[Path, ...]) -> JsonValue:
    """The value without the keys that lie on none of the paths."""
    if not isinstance(value, dict) or () in paths:
        return value
    return {
        key: pruned(value[key], tuple(path[1:] for path in paths if path[0] == key))
        for key in {path[0] for path in paths}
        if key in value
    }
