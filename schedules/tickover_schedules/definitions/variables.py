"""`${k}` in an agent's text, filled in for each agent that is added from it."""

import re
from collections.abc import Callable, Mapping

from pydantic import AfterValidator, JsonValue

_PLACEHOLDER = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_-]*)\}")


def placeholders(value: object) -> set[str]:
    """The variables named anywhere in `value`."""
    if isinstance(value, str):
        return set(_PLACEHOLDER.findall(value))
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return {name for item in value for name in placeholders(item)}
    return set()


def fill(value: JsonValue, variables: Mapping[str, str]) -> JsonValue:
    """Replace the variables that have a value. Others stay, since `${HOME}` may be meant for a shell."""
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda match: variables.get(match[1], match[0]), value)
    if isinstance(value, dict):
        return {key: fill(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, variables) for item in value]
    return value


def once_filled(check: Callable[[str], str]) -> AfterValidator:
    """Put off a check while the text still holds a variable."""
    return AfterValidator(lambda text: text if _PLACEHOLDER.search(text) else check(text))
