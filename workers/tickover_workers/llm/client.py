"""One call to a model, through whichever API it speaks."""

from collections.abc import Callable

from tickover_schedules.definitions.models import EXTRAS, Api
from tickover_store.common.extras import require
from tickover_store.model.entries import Reply
from tickover_store.model.errors import Refused
from tickover_store.model.parts import TextPart, ThinkingPart
from tickover_workers.llm import faults, tokens
from tickover_workers.llm.answers import Listener, RawReply, TokenCounts
from tickover_workers.llm.chat import call as chat
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.llm.prompt import Prompt


def complete(endpoint: Endpoint, prompt: Prompt, listener: Listener | None = None) -> Reply:
    """A reply that has come to its end, or a `ModelFault`. Tool-call ids are as the endpoint sent them."""
    endpoint.check_key()
    raw = _caller(endpoint.model.api)(endpoint, prompt, listener)
    finish_reason = faults.finish_reason(endpoint.name, raw.finish_reason)
    content = "".join(part.text for part in raw.parts if isinstance(part, TextPart))
    reasoning = "\n\n".join(part.text for part in raw.parts if isinstance(part, ThinkingPart) and part.text)
    written = content + reasoning + "".join(call.name + call.arguments for call in raw.calls)
    used = raw.usage or TokenCounts(prompt.tokens, tokens.estimate(written))
    sound = finish_reason not in ("content_filter", "malformed_call")  # no call of any other may run
    return Reply(
        content=content,
        reasoning=reasoning,
        tool_calls=raw.calls if sound else (),
        finish_reason=finish_reason,
        model=endpoint.name,
        answered_by=raw.answered_by,
        provider=endpoint.provider,
        parts=raw.parts if sound and any(part.opaque for part in raw.parts) else (),
        input_tokens=used.input,
        cached_tokens=used.cached,
        cache_write_tokens=used.cache_write,
        output_tokens=used.output,
        reasoning_tokens=used.reasoning,
        nano_usd=endpoint.cost(used.input, used.output, used.cached, used.cache_write, used.cache_write_1h),
        estimated=raw.usage is None,
    )


def warm(api: Api) -> None:
    """Load a native API in the fork server, so that no task pays the seconds that it takes."""
    _caller(api)
    from tickover_workers.llm.native import call  # noqa: PLC0415 (as below)

    call.warm(api)


def _caller(api: Api) -> Callable[[Endpoint, Prompt, Listener | None], RawReply]:
    if api == "chat":
        return chat.call
    extra, package = EXTRAS[api]
    try:
        require("pydantic_ai", extra)
        require(package, extra)
    except Refused as error:
        raise faults.ModelFault("model_extra", str(error)) from None
    from tickover_workers.llm.native import call  # noqa: PLC0415 (it needs the extra, and takes seconds)

    return call.call
