"""JSON that every reader of the journal can take."""

import json

from pydantic import JsonValue
from pydantic_core import from_json

from tickover_store.model.errors import LimitExceeded
from tickover_store.model.limits import check_nesting

_FINITE = json.JSONEncoder(allow_nan=False)


def load(text: str) -> JsonValue:
    """Raises ValueError for what the journal could not hold, such as NaN or half a surrogate pair."""
    value: JsonValue = from_json(text, allow_inf_nan=False)
    try:
        check_nesting("JSON", value)
    except LimitExceeded as error:
        raise ValueError(str(error)) from None
    _FINITE.encode(value)  # 1e999 is valid JSON, but is read as infinity
    return value
