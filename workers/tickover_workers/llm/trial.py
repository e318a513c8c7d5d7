"""Trying a model as an agent would use it, for `tickover check --live`."""

from typing import NamedTuple

from tickover_schedules.definitions.models import Model
from tickover_store.model.entries import Reply
from tickover_workers.common.masks import Mask
from tickover_workers.llm import client
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.llm.faults import ModelFault
from tickover_workers.llm.prompt import Prompt, PromptMessage
from tickover_workers.llm.tool_text import TOOL_PARSER_FIX, has_call_as_text

_TOOL = {
    "name": "get_code",
    "description": "Get today's code.",
    "parameters": {"type": "object", "properties": {}},
}
_TOKENS = 2048
"""Enough for a model that thinks first."""


class Trial(NamedTuple):
    """How a model did."""

    answered_by: str
    called_tool: bool


def try_model(name: str, model: Model) -> Trial:
    """Offer a tool and return its result, outside any budget. Raises a `ModelFault` that names the fix."""
    quick = {
        "max_tokens": model.max_tokens or (None if model.thinking else _TOKENS),
        "idle_timeout": min(model.idle_timeout, 60.0),
    }
    endpoint = Endpoint.of(name, model.model_copy(update=quick))
    try:
        reply = _round_trip(endpoint)
    except ModelFault as fault:
        raise ModelFault(fault.code, Mask(endpoint.secrets)(str(fault))) from None
    return Trial(reply.answered_by or model.name, bool(reply.tool_calls))


def _round_trip(endpoint: Endpoint) -> Reply:
    tools = [{"type": "function", "function": _TOOL}]
    messages = [PromptMessage("user", "Call get_code, then reply with only the code.")]
    reply = client.complete(endpoint, Prompt(messages, tools))
    if reply.tool_calls:
        calls = [
            call.model_copy(update={"id": call.id or f"trial{n:04}", "arguments": "{}"})
            for n, call in enumerate(reply.tool_calls)
        ]
        messages.append(PromptMessage("assistant", reply.content, calls=calls, reply=reply))
        messages += [PromptMessage("tool", "4711", answers=call) for call in calls]
        client.complete(endpoint, Prompt(messages, tools))
    elif has_call_as_text(reply.content):
        raise ModelFault(
            "model_rejected", f"The model {endpoint.name!r} wrote its tool call as text. {TOOL_PARSER_FIX}"
        )
    return reply
