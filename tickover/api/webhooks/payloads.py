"""A webhook's body as text and as data."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from pydantic_core import from_json

from tickover_store.model import limits
from tickover_store.model.text import encode, size, wellformed

_FORM = re.compile(r"[\w.%\[\]+-]+=\S*")
_FORM_FIELDS = 1000
_ESCAPES = re.compile(r"\\\\|(?:\\u[0-9a-fA-F]{4}){1,2}")


class WebhookPayload(NamedTuple):
    """What a body says."""

    text: str
    data: Any
    """None unless it is JSON or a form."""
    whole: bool
    """False if it is only the start of a body that is too large to keep."""

    def field(self, *path: str) -> str:
        """The text at this path, if there is any."""
        found = self.data
        for key in path:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, str) else ""

    def compact(self) -> str:
        """JSON without indentation or needless escapes. Numbers keep every digit."""
        if self.data is None:
            return self.text
        return wellformed(_ESCAPES.sub(_unescaped, re.sub(r"[\r\n][ \t\r\n]*", "", self.text)))


def decode(body: bytes, content_type: str) -> WebhookPayload:
    text = body[: limits.WEBHOOK_KEPT_BYTES].decode("utf-8-sig", errors="replace")
    whole = len(body) <= limits.WEBHOOK_KEPT_BYTES
    # `curl -d` calls every body a form, so the body has to look like one too.
    if "x-www-form-urlencoded" in content_type.lower() and _FORM.fullmatch(text.strip()):
        text = _from_form(text.strip())
    if size(text) > limits.WEBHOOK_KEPT_BYTES:  # decoding can make it longer
        text, whole = text.encode()[: limits.WEBHOOK_KEPT_BYTES].decode(errors="ignore"), False
    with suppress(ValueError):
        return WebhookPayload(text, from_json(text, allow_partial=not whole), whole)
    return WebhookPayload(text, None, whole)


def _from_form(text: str) -> str:
    """GitHub and Slack put their JSON in the field `payload`. Any other form becomes a JSON object."""
    try:
        fields = parse_qs(text, keep_blank_values=True, max_num_fields=_FORM_FIELDS)
    except ValueError:
        return text
    if list(fields) == ["payload"] and len(fields["payload"]) == 1:
        return fields["payload"][0]
    return encode({name: values if values[1:] else values[0] for name, values in fields.items()})


def _unescaped(escape: re.Match[str]) -> str:
    return json.dumps(json.loads(f'"{escape[0]}"'), ensure_ascii=False)[1:-1]
