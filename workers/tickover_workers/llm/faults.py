"""The ways in which a model call fails, each with what mends it."""

import json
import re
from collections.abc import Mapping
from typing import Literal

from tickover_store.model.errors import TickoverError
from tickover_workers.common.web import retry_after

Code = Literal[
    "model_key",
    "model_auth",
    "model_not_found",
    "model_rejected",
    "model_throttled",
    "model_unavailable",
    "context_overflow",
]

_DEFAULT_WAIT = 5.0
_OVERFLOW = re.compile(
    r"context.{0,3}(length|window|size|limit)|(prompt|input|request|message)s? (is |are )?too (long|large)"
    r"|too many (input )?tokens|token count.{0,40}exceed|exceeds? (the )?max(imum)?.{0,20}(length|tokens)",
    re.IGNORECASE,
)


class ModelFault(TickoverError):
    """A model call failed. The code says in which way."""

    def __init__(self, code: Code, message: str, *, wait: float = 0, lost: bool = False) -> None:
        super().__init__(message)
        self.code: Code = code
        self.wait = wait
        """Seconds for which the endpoint asked to be left alone."""
        self.lost = lost
        """The endpoint may have done the work, and billed it."""


def unavailable(name: str, what: str, *, lost: bool = True) -> ModelFault:
    return ModelFault("model_unavailable", f"The model {name!r} {what}", lost=lost)


def from_status(name: str, status: int, body: str, headers: Mapping[str, str]) -> ModelFault:
    said = f"The model {name!r} answered {status}: {_detail(body)}."
    if status in (401, 403):
        fix = f"Check the key that models.{name}.api_key_env names, and that it may use this model."
        return ModelFault("model_auth", f"{said} {fix}")
    if status == 402:
        return ModelFault("model_auth", f"{said} Add credit to the account that the key belongs to.")
    if status in (404, 405) or 300 <= status < 400:
        fix = f"Check models.{name}.name, and models.{name}.base_url, which usually ends in /v1."
        return ModelFault("model_not_found", f"{said} {fix}")
    if status == 429:
        return ModelFault("model_throttled", said, wait=retry_after(headers) or _DEFAULT_WAIT)
    if status == 413 or _OVERFLOW.search(body):
        return ModelFault(
            "context_overflow", f"{said} Set models.{name}.context_window, or lower max_tokens."
        )
    if status >= 500 or status in (408, 409, 425):
        return ModelFault("model_unavailable", said, wait=retry_after(headers))
    return ModelFault("model_rejected", f"{said} Check models.{name}.params, and that it supports tools.")


def from_body(name: str, error: object) -> ModelFault:
    """An error that came with status 200, as routers send when their upstream fails."""
    body = json.dumps(error)
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if code == "429" or _OVERFLOW.search(body):
        return from_status(name, 429 if code == "429" else 400, body, {})
    return unavailable(name, f"sent an error in place of a reply: {_detail(body)}.")


def _detail(body: str) -> str:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        found = body
    for key in ("error", "detail", "message"):
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    words = [word for word in str(found).split() if word.isprintable()]
    text = " ".join(words)
    # Whole words only: half of an echoed key would get past the mask.
    shown = text if len(text) <= 400 else text[:400].rpartition(" ")[0] + " …"
    return shown.rstrip(".") or "no reason given"
