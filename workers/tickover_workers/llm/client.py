"""One streamed call to a chat endpoint."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

import httpx

from tickover_schedules.definitions.endpoints import Model
from tickover_store.model.entries import Reply
from tickover_workers.common import web
from tickover_workers.common.masks import Mask
from tickover_workers.llm import faults, framing, tokens
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.llm.replies import Listener, ReplyBuilder

Json = dict[str, Any]

_CONNECT_SECONDS = 10.0
_ERROR_CHUNKS = 16


def complete(
    endpoint: Endpoint, messages: Sequence[Json], tools: Sequence[Json] = (), listener: Listener | None = None
) -> Reply:
    """The model's whole reply, or a `ModelFault`. Tool-call ids are as the endpoint sent them."""
    endpoint.check_key()
    builder = ReplyBuilder(listener)
    try:
        _exchange(endpoint, _body(endpoint.model, messages, tools), builder)
    except (httpx.HTTPError, httpx.InvalidURL, framing.TooLong) as error:
        if not builder.finish_reason or isinstance(error, framing.TooLong):
            raise _fault(endpoint, error) from None
    if builder.finish_reason in ("", "error"):
        raise faults.unavailable(endpoint.name, "ended its response before finishing a reply.")
    content, reasoning, calls = builder.text("content"), builder.text("reasoning"), builder.tool_calls()
    read, written = builder.usage or (
        sum(map(tokens.estimate_message, messages)) + tokens.estimate_tools(tools),
        tokens.estimate(content + reasoning + "".join(call.name + call.arguments for call in calls)),
    )
    return Reply(
        content=content,
        reasoning=reasoning,
        tool_calls=calls,
        finish_reason=builder.finish_reason,
        model=endpoint.name,
        answered_by=builder.answered_by,
        input_tokens=read,
        output_tokens=written,
        nano_usd=endpoint.cost(read, written),
        estimated=builder.usage is None,
    )


def ping(name: str, model: Model) -> str:
    """Ask for a few tokens, outside any budget, and return the name of the model that answered."""
    options = model.model_copy(update={"max_tokens": 16, "idle_timeout": min(model.idle_timeout, 30.0)})
    endpoint = Endpoint.of(name, options)
    try:
        return complete(endpoint, [{"role": "user", "content": "Say OK."}]).answered_by or model.name
    except faults.ModelFault as fault:
        raise faults.ModelFault(fault.code, Mask(endpoint.secrets)(str(fault))) from None


@cache
def _client() -> httpx.Client:
    """Made once in the fork server, where it holds no connection: loading certificates is slow."""
    client = web.client(_CONNECT_SECONDS)
    client.headers["user-agent"] = "tickover"
    return client


def _body(model: Model, messages: Sequence[Json], tools: Sequence[Json]) -> Json:
    body: Json = {"model": model.name, "stream": True, "stream_options": {"include_usage": True}}
    if model.max_tokens and "max_completion_tokens" not in model.params:
        body["max_tokens"] = model.max_tokens
    body |= {**model.params, "messages": messages}
    if tools:
        body["tools"] = tools
    if not body["stream"]:
        del body["stream_options"]
    return body


def _exchange(endpoint: Endpoint, body: Json, builder: ReplyBuilder) -> None:
    headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    headers |= {name.lower(): value for name, value in endpoint.model.headers.items()}
    idle = endpoint.model.idle_timeout
    timeout = httpx.Timeout(idle, connect=min(idle, _CONNECT_SECONDS))
    with _client().stream("POST", endpoint.url, json=body, headers=headers, timeout=timeout) as response:
        if response.is_success:
            _read(endpoint.name, response, builder)
            return
        said = b"".join(islice(response.iter_bytes(), _ERROR_CHUNKS)).decode(errors="replace")
    if response.status_code in (400, 422, 500) and (adapted := _adapted(body, said)):
        _exchange(endpoint, adapted, builder)
    else:
        raise faults.from_status(endpoint.name, response.status_code, said, response.headers)


def _read(name: str, response: httpx.Response, builder: ReplyBuilder) -> None:
    for chunk in framing.objects(response.iter_bytes()):
        if chunk is None:
            if builder.finish_reason:
                return
        elif chunk.get("error"):
            raise faults.from_body(name, chunk["error"])
        else:
            builder.take(chunk)


def _adapted(body: Mapping[str, Any], objection: str) -> Json | None:
    """The request in this endpoint's dialect, if that is all it objects to."""
    adapted = dict(body)
    if "stream_options" in objection and "stream_options" in body:
        del adapted["stream_options"]
    elif "max_completion_tokens" in objection and "unsupported" in objection.lower() and "max_tokens" in body:
        adapted["max_completion_tokens"] = adapted.pop("max_tokens")
    elif "alternate" in objection or "successive" in objection:
        adapted["messages"] = _alternating(body["messages"])
    return None if adapted == body else adapted


def _alternating(messages: Sequence[Json]) -> list[Json]:
    """Some chat templates, such as Gemma's, refuse two messages in a row from the same side."""
    merged: list[Json] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] != "tool":
            merged[-1] = {**message, "content": f"{merged[-1]['content']}\n\n{message['content']}"}
        else:
            merged.append(message)
    return merged


def _fault(endpoint: Endpoint, error: Exception) -> faults.ModelFault:
    name = endpoint.name
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError | httpx.InvalidURL):
        fix = f"Start it, or correct models.{name}.base_url."
        return faults.unavailable(name, f"cannot be reached ({error or 'timed out'}). {fix}", lost=False)
    if isinstance(error, httpx.TimeoutException):
        fix = f"If it is only slow, raise models.{name}.idle_timeout."
        return faults.unavailable(name, f"was silent for {endpoint.model.idle_timeout:g} s. {fix}")
    if isinstance(error, framing.TooLong):
        return faults.unavailable(name, f"sent more than 16 MiB. Set models.{name}.max_tokens.")
    return faults.unavailable(name, f"broke off its response ({error}).")
