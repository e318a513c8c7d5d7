"""What an operator's function returns, made into JSON."""

import json

from pydantic import JsonValue
from pydantic_core import to_jsonable_python


def as_json(value: object, *, strict: bool = False) -> JsonValue:
    """NaN and Infinity become strings. So does an object of an unknown class, unless `strict` refuses it."""
    plain: JsonValue = to_jsonable_python(value, fallback=None if strict else str)
    return plain if isinstance(plain, str) else json.loads(json.dumps(plain), parse_constant=str)
