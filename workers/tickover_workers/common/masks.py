"""Secrets, blanked out of whatever is about to be logged or shown to a model."""

import base64
import json
import re
from bisect import bisect_left
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar, cast
from urllib.parse import quote, quote_plus

_Json = TypeVar("_Json")

_LONG = 6
"""A value of this length is masked wherever it occurs."""
SHORTEST = 4
"""Down to this length it is masked as a whole word, if its name says that it is a secret. Masking a
setting such as `8080` or `true` would mangle ordinary text."""
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|PWD|CRED|AUTH|(?<![A-Z])(PIN|OTP)(?![A-Z])", re.IGNORECASE)
_URL_SAFE = str.maketrans("+/", "-_")
_BREAK = r"(?:\r?\n|(?:\\r)?\\n)"
_EDGE = 8
_LONG_LINE = 16
_WORD = r"(?:(?<![^\W_])|(?<=\\[nrt])){}(?![^\W_])"


def sounds_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def unguessable(keys: Mapping[str, str]) -> dict[str, str]:
    """Models' keys without the likes of `none` or `EMPTY`, which local servers take in place of one."""
    return {name: key for name, key in keys.items() if len(key) >= _LONG}


@lru_cache(maxsize=64)
def forms(secret: str) -> frozenset[str]:
    """As it is, encoded, and quoted once or twice: as JSON, by Python (as in a traceback) or by a shell."""
    encoded = _encoded(secret)
    if secret.isascii() and secret.isalnum():
        return frozenset({secret, *encoded})
    once = _quoted(secret)
    twice = {again for form in once for again in _quoted(form)}
    return frozenset({secret, *encoded, *_in_urls(secret), *once, *twice})


def _long_lines(secret: str) -> list[str]:
    """A key of several lines may be read a line at a time. Its `-----BEGIN` and `-----END` are no secret."""
    lines = (line.strip() for line in secret.splitlines())
    return [line for line in lines if len(line) >= _LONG_LINE and not line.startswith("-----")]


def _in_urls(text: str) -> set[str]:
    """Encoders differ in what they spare, and in the case of their digits. A nested URL is encoded twice."""
    once = {
        escape(text, safe, errors="replace") for escape in (quote, quote_plus) for safe in ("", "/", "!*'()")
    }
    lower = {re.sub("%..", lambda found: found[0].lower(), form) for form in once}
    return once | lower | {quote(form, "") for form in once}


def _encoded(secret: str) -> set[str]:
    """In hex and base64. Inside a longer text, as in `user:secret`, base64 has three forms."""
    data = secret.encode(errors="replace")
    if len(data) < _LONG:
        return set()
    inside = {
        base64.b64encode(bytes(before) + data).decode()[-(-before * 4 // 3) : (before + len(data)) * 4 // 3]
        for before in range(3)
    }
    plain = {base64.b64encode(data).decode(), *inside}
    in_urls = {other for form in plain for other in (quote(form, ""), form.translate(_URL_SAFE))}
    return {data.hex(), data.hex().upper(), *plain, *in_urls}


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
            for form in (*forms(bare), *_long_lines(bare))
        }
        self._wrappable = {
            form
            for value in (secrets or {}).values()
            for form in _encoded(value.strip())
            if len(form) > _EDGE
        }
        """base64 comes in lines, which may break it anywhere, though never near both of its ends."""
        self._clues = {*self._labels, *(end for f in self._wrappable for end in (f[:_EDGE], f[-_EDGE:]))}
        self._values = {f"[secret:{name}]": value.strip() for name, value in (secrets or {}).items()}
        self._pattern: re.Pattern[str] | None = None

    @property
    def is_empty(self) -> bool:
        return not self._labels

    def __call__(self, value: _Json) -> _Json:
        """A copy of any JSON value, with its strings masked."""
        if self.is_empty:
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

    def restore(self, value: _Json) -> _Json:
        """Each label as its secret. Use it only where that is known to give back what was masked."""
        text = json.dumps(value)
        for label, secret in self._values.items():
            text = text.replace(label, json.dumps(secret)[1:-1])
        return cast(_Json, json.loads(text))

    def split(self, text: str) -> tuple[str, str]:
        """Streamed text as what may be shown now, masked, and a tail that could be the start of a secret."""
        text = self(text)
        known = sorted(self._labels)
        for start in range(max(0, len(text) - max(map(len, known), default=0)), len(text)):
            place = bisect_left(known, tail := text[start:])
            if place < len(known) and known[place].startswith(tail):
                return text[:start], tail
        return text, ""

    def _text(self, text: str) -> str:
        if not any(clue in text for clue in self._clues):
            return text
        if self._pattern is None:
            # Labels match too, and stay as they are, so that masking twice changes nothing.
            known = sorted({*self._labels, *self._labels.values()}, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(self._expression, known)))
        return self._pattern.sub(self._label, text)

    def _expression(self, form: str) -> str:
        if form in self._wrappable:
            return f"{_BREAK}?".join(map(re.escape, form))
        return ("{}" if len(form) >= _LONG else _WORD).format(re.escape(form))

    def _label(self, found: re.Match[str]) -> str:
        return self._labels.get(found[0]) or self._labels.get(re.sub(_BREAK, "", found[0]), found[0])
