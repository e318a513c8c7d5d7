"""Secrets, blanked out of whatever is about to be logged or shown to a model."""

import json
import re
from collections.abc import Mapping
from typing import TypeVar, cast
from urllib.parse import quote

_Json = TypeVar("_Json")

SHORTEST = 6
"""Shorter values, such as `1` or `true`, are settings. Masking them would mangle ordinary text."""


class Mask:
    """Replaces each secret, as it is or escaped for JSON or a URL, with `[secret:NAME]`."""

    def __init__(self, secrets: Mapping[str, str] | None = None) -> None:
        self._labels = {
            form: f"[secret:{name}]"
            for name, value in (secrets or {}).items()
            if len(bare := value.strip()) >= SHORTEST
            for form in (bare, json.dumps(bare)[1:-1], quote(bare, safe="", errors="replace"))
        }
        self._pattern: re.Pattern[str] | None = None

    def __call__(self, value: _Json) -> _Json:
        """A copy of any JSON value, with its strings masked."""
        if not self._labels:
            return value
        if isinstance(value, str):
            return cast(_Json, self._text(value))
        if isinstance(value, dict):
            return cast(_Json, {self(key): self(item) for key, item in value.items()})
        if isinstance(value, list | tuple):
            return cast(_Json, [self(item) for item in value])
        return value

    def split(self, text: str) -> tuple[str, str]:
        """Streamed text as what may be shown now, masked, and a tail that could be the start of a secret."""
        text = self(text)
        for start in range(max(0, len(text) - max(map(len, self._labels), default=0)), len(text)):
            if any(form.startswith(text[start:]) for form in self._labels):
                return text[:start], text[start:]
        return text, ""

    def _text(self, text: str) -> str:
        if not any(form in text for form in self._labels):
            return text
        if self._pattern is None:
            # Labels match too, and stay as they are, so that masking twice changes nothing.
            forms = sorted({*self._labels, *self._labels.values()}, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(re.escape, forms)))
        return self._pattern.sub(lambda found: self._labels.get(found[0], found[0]), text)
