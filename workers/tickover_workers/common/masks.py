"""Secrets, blanked out of whatever is about to be logged or shown to a model."""

import json
import re
from collections.abc import Mapping
from typing import TypeVar, cast
from urllib.parse import quote, quote_plus

_Json = TypeVar("_Json")

_LONG = 6
"""A value of this length is masked wherever it occurs."""
SHORTEST = 4
"""Down to this length it is masked as a whole word, if its name says that it is a secret. Masking a
setting such as `8080` or `true` would mangle ordinary text."""
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|PWD|CRED|AUTH|(?<![A-Z])(PIN|OTP)(?![A-Z])", re.IGNORECASE)
_WORD = r"(?:(?<![^\W_])|(?<=\\[nrt])){}(?![^\W_])"


def sounds_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def unguessable(keys: Mapping[str, str]) -> dict[str, str]:
    """Models' keys without the likes of `none` or `EMPTY`, which local servers take in place of one."""
    return {name: key for name, key in keys.items() if len(key) >= _LONG}


def forms(secret: str) -> set[str]:
    """As it is, in a URL, and quoted once or twice: as JSON, by Python (as in a traceback) or by a shell."""
    if secret.isascii() and secret.isalnum():
        return {secret}
    once = _quoted(secret)
    urls = {escape(secret, safe, errors="replace") for escape in (quote, quote_plus) for safe in ("", "/")}
    return {secret, *urls, *once, *(twice for form in once for twice in _quoted(form))}


def _quoted(text: str) -> set[str]:
    return {
        json.dumps(text)[1:-1],
        json.dumps(text, ensure_ascii=False)[1:-1],
        repr(text)[1:-1],
        repr(f'"{text}')[2:-1],  # beside a double quote, single ones are escaped
        text.translate({ord(special): f"\\{special}" for special in '"$`\\'}),
        text.replace("'", "'\\''"),
    }


class Mask:
    """Replaces each secret, in any of its `forms`, with `[secret:NAME]`."""

    def __init__(self, secrets: Mapping[str, str] | None = None) -> None:
        self._labels = {
            form: f"[secret:{name}]"
            for name, value in (secrets or {}).items()
            if len(bare := value.strip()) >= (SHORTEST if sounds_secret(name) else _LONG)
            for form in forms(bare)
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
        if type(value) is int:
            return cast(_Json, self._labels.get(str(value), value))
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
            known = sorted({*self._labels, *self._labels.values()}, key=len, reverse=True)
            self._pattern = re.compile(
                "|".join(("{}" if len(form) >= _LONG else _WORD).format(re.escape(form)) for form in known)
            )
        return self._pattern.sub(lambda found: self._labels.get(found[0], found[0]), text)
