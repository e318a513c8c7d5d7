"""The ways in which a model call fails, each with what mends it. Two tables classify what providers say."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from tickover_store.model.errors import TickoverError
from tickover_workers.common.web import retry_after

Code = Literal[
    "model_key",
    "model_extra",
    "model_auth",
    "model_account",
    "model_not_found",
    "model_rejected",
    "model_settings",
    "model_throttled",
    "model_unavailable",
    "model_unexplained",
    "content_filter",
    "context_overflow",
]
FinishReason = Literal["stop", "tool_calls", "length", "content_filter", "malformed_call"]

_DEFAULT_WAIT = 5.0


class ModelFault(TickoverError):
    """A model call failed. The code says in which way."""

    def __init__(
        self, code: Code, message: str, *, wait: float = 0, lost: bool = False, status: int = 0
    ) -> None:
        super().__init__(message)
        self.code: Code = code
        self.wait = wait
        """Seconds for which the endpoint asked to be left alone."""
        self.status = status
        self.lost = lost
        """The endpoint may have done the work, and billed it."""


class _ErrorRule(NamedTuple):
    """It fits an answer whose status passes the test and whose body has the words."""

    code: Code
    status: Callable[[int], bool]
    words: str = ""
    fix: str = ""
    """`{table}` is the model's table, and `{key}` says where its key is."""


def _among(*statuses: int) -> Callable[[int], bool]:
    return statuses.__contains__


_ADD_CREDIT = "Add credit to the account that the key belongs to, or raise its limit."
_SHRINK = "Set {table}.context_window, or lower max_tokens."
_CHECK_KEY = "Check {key}, and that it may use this model."
_CHECK_NAME = "Check {table}.name, {table}.api and {table}.base_url, which usually ends in /v1."

# The first rule that fits decides. Several providers give one status to very different faults.
_ERRORS = (
    _ErrorRule("model_account", _among(402), fix=_ADD_CREDIT),
    _ErrorRule(
        "model_account",
        _among(400, 403, 429),
        r"insufficient.(quota|balance|credits?|funds)|credit balance|billing.(hard.limit|not.active)"
        r"|exceeded_current_quota|spend(ing)?.(limit|cap)|API usage limits"
        r"|(out of|available|prepayment) credits"
        r"|key limit exceeded|quotaId.{0,8}\w*PerDay|per day \([TR]PD\)|models-per-day",
        _ADD_CREDIT,
    ),
    # OpenAI and Groq: one request is larger than a whole minute's allowance, so waiting cannot help.
    _ErrorRule("context_overflow", _among(429), r"request too large", _SHRINK),
    _ErrorRule("model_throttled", _among(429)),
    _ErrorRule(
        "content_filter",
        _among(400, 403),
        r"content.(filter|policy|management)|was flagged",
        "Reword the input.",
    ),
    _ErrorRule("model_auth", _among(401, 403), fix=_CHECK_KEY),
    _ErrorRule(
        "model_auth", _among(400), r"API.key.(not valid|invalid|expired)|incorrect API key", _CHECK_KEY
    ),
    _ErrorRule(
        "model_rejected",
        _among(400, 404, 422),
        r"/v1/responses|Responses API",
        'Set {table}.api = "responses", or {table}.thinking = "off".',
    ),
    _ErrorRule(
        "model_rejected",
        _among(400, 404, 422, 500),
        r"--jinja|enable-auto-tool-choice|(not|that) support (tool|function)",
        "Turn on the server's tool calling, or choose a model that has it.",
    ),
    _ErrorRule(
        "model_rejected",
        _among(400, 404, 415, 422, 500),
        r"(image|pdf|document)[^.]{0,60}(not supported|only supported|exceeds|too large)"
        r"|(not|that) support (image|vision|pdf|file)|not process (image|pdf)|PDF pages",
        "Check that the model takes attachments of this kind and size.",
    ),
    _ErrorRule(
        "model_not_found", lambda status: status in (404, 405) or 300 <= status < 400, fix=_CHECK_NAME
    ),
    _ErrorRule(
        "model_not_found",
        _among(400),
        r"model identifier is invalid|not a valid model|invalid.model|inference profile",
        _CHECK_NAME,
    ),
    _ErrorRule(
        "model_rejected",
        _among(400, 422),
        r"tools.{0,40}(too long|maximum (length|number))|(too many"
        r"|maximum( number)? of \d*|at most \d+) ?(tools|function)",
        "The agent has more tools than this provider takes. Take some out of its `tools`.",
    ),
    _ErrorRule("context_overflow", _among(413), fix=_SHRINK),
    _ErrorRule(
        "context_overflow",
        lambda status: True,
        r"context.{0,3}(length|window|size|limit)|(prompt|input"
        r"|request|message)s? (is |are )?too (long|large)"
        r"|too many (input )?tokens|token count.{0,40}exceed|exceeds? (the )?max(imum)?.{0,20}(length|tokens)"
        r"|maximum prompt length|reduce the length",
        _SHRINK,
    ),
    _ErrorRule("model_unavailable", lambda status: status >= 500 or status in (408, 409, 424, 425, 498)),
    # Groq refuses a reply of its own model whose tool call it cannot parse. Another try may be sound.
    _ErrorRule("model_unavailable", _among(400), r"tool_use_failed"),
    _ErrorRule(
        "model_settings",
        _among(400, 422),
        r"(unsupported|unrecognized|unknown).(request.)?(parameter|argument|field|value)"
        r"|extra inputs are not",
        "Check {table}.params.",
    ),
    _ErrorRule(
        "model_unexplained", lambda status: True, fix="Check {table}.params, and that it supports tools."
    ),
)

# A reason that is not here, such as `aborted` or `insufficient_system_resource`, means that it broke off.
_FINISHES: dict[FinishReason, str] = {
    "stop": "stop end_turn stop_sequence eos eos_token end end_of_text complete completed finished done",
    "tool_calls": "tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens max_length model_length model_context_window_exceeded",
    "content_filter": "content_filter content_filtered refusal safety sensitive recitation blocklist spii "
    "language prohibited_content image_safety guardrail_intervened error_toxic",
    "malformed_call": "malformed_function_call unexpected_tool_call malformed_tool_use "
    "malformed_model_output",
}


def unavailable(name: str, what: str, *, lost: bool = True) -> ModelFault:
    return ModelFault("model_unavailable", f"The model {name!r} {what}", lost=lost)


def unreachable(name: str, why: object) -> ModelFault:
    return unavailable(
        name,
        f"cannot be reached ({why or 'timed out'}). Start it, or correct models.{name}.base_url.",
        lost=False,
    )


def silent(name: str, seconds: float) -> ModelFault:
    return unavailable(
        name, f"was silent for {seconds:g} s. If it is only slow, raise models.{name}.idle_timeout."
    )


def too_long(name: str) -> ModelFault:
    return unavailable(name, f"sent more than 16 MiB. Set models.{name}.max_tokens.")


def known_reason(given: str) -> FinishReason | None:
    word = given.strip().lower().rpartition(": ")[2]
    return next((reason for reason, words in _FINISHES.items() if word in words.split()), None)


def finish_reason(name: str, given: str) -> FinishReason:
    """Our word for the provider's. Raises a fault unless the reply is known to have come to an end."""
    if reason := known_reason(given):
        return reason
    how = f" ({given[:60]!r})" if given else ""
    raise unavailable(name, f"ended its response before finishing a reply{how}.")


def from_status(
    name: str, status: int, body: str, headers: Mapping[str, str], key_variable: str | None = None
) -> ModelFault:
    rule = next(
        rule for rule in _ERRORS if rule.status(status) and re.search(rule.words, body, re.IGNORECASE)
    )
    key = f"the key in {key_variable}" if key_variable else f"the key that models.{name}.api_key_env names"
    fix = rule.fix.format(table=f"models.{name}", key=key)
    wait = (
        retry_after(headers) or _retry_delay(body) or (_DEFAULT_WAIT if rule.code == "model_throttled" else 0)
    )
    return ModelFault(
        rule.code,
        f"The model {name!r} answered {status}: {_detail(body)}. {fix}".rstrip(),
        wait=wait,
        status=status,
    )


def from_body(name: str, error: object) -> ModelFault:
    """An error that came with status 200, as routers send when their upstream fails."""
    body = json.dumps(error)
    code = str(error.get("code")) if isinstance(error, dict) else ""
    throttled = code in ("429", "rate_limit_exceeded")
    fault = from_status(name, 429 if throttled else 402 if code == "402" else 400, body, {})
    if fault.code in ("model_throttled", "model_account", "context_overflow", "content_filter"):
        return fault
    return unavailable(name, f"sent an error in place of a reply: {_detail(body)}.")


def _retry_delay(body: str) -> float:
    """Google says it in the body."""
    found = re.search(r"retryDelay\W{1,8}(\d{1,5}(?:\.\d+)?)s", body)
    return float(found[1]) if found else 0


def _detail(body: str) -> str:
    words = [word for word in _said(body).split() if word.isprintable()]
    text = " ".join(words)
    # Whole words only: half of an echoed key would get past the mask.
    shown = text if len(text) <= 400 else text[:400].rpartition(" ")[0] + " …"
    return shown.rstrip(".") or "no reason given"


def _said(body: str) -> str:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return body
    found = found[0] if isinstance(found, list) and found else found  # Google's chat endpoint sends a list
    upstream = ""
    for key in ("error", "Error", "detail", "message", "Message"):
        if isinstance(found, dict) and isinstance(more := found.get("metadata"), dict) and more.get("raw"):
            raw = more["raw"]  # OpenRouter keeps the provider's own words there
            upstream = f": {_said(raw if isinstance(raw, str) else json.dumps(raw))}"
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    return f"{found}{upstream}"
