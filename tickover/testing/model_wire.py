"""A scripted answer as the bytes that an OpenAI-compatible endpoint would send, faults included."""

import json
import re
import uuid
from collections.abc import Iterator
from typing import Any

from tickover.testing.model_script import Answer, HttpError, ModelRequest

_DONE = b"data: [DONE]\n\n"
_NOISE = b": keep-alive\n\nevent: ping\ndata: warming up\n\nupstream connected\n\ndata:\n\n"
ERROR = {"error": {"message": "upstream failed", "type": "server_error"}}


def input_tokens(request: ModelRequest) -> int:
    return len(request.text) // 4 + 1


def objection(request: ModelRequest) -> HttpError | None:
    """What a strict server says to a conversation that is not well formed."""
    unanswered: set[str] = set()
    for message in request.messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                return HttpError(400, "a tool message answers no open tool call")
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        for call in message.get("tool_calls") or ():
            unanswered.add(call["id"])
            try:
                json.loads(call["function"]["arguments"])
            except ValueError:
                return HttpError(500, "failed to parse tool call arguments as JSON")
    return HttpError(400, "a tool call has no tool message after it") if unanswered else None


def whole(answer: Answer, request: ModelRequest) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": answer.text or None}
    if answer.reasoning:
        message["reasoning_content"] = answer.reasoning
    if answer.calls:
        message["tool_calls"] = _calls(answer)
    choice = {"index": 0, "message": message, "finish_reason": _finish(answer)}
    usage = {} if answer.fault == "no_usage" else {"usage": _usage(answer, request)}
    return {**_envelope(answer, request, "chat.completion"), "choices": [choice], **usage}


def stream(answer: Answer, request: ModelRequest) -> Iterator[bytes]:
    envelope = _envelope(answer, request, "chat.completion.chunk")

    def chunk(delta: dict[str, Any], finish: str | None = None) -> bytes:
        return _event({**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    for delta in _deltas(answer):
        yield (_NOISE if answer.fault == "noise" else b"") + chunk(delta)
    if answer.fault == "error_chunk":
        yield _event(ERROR) + _DONE
    elif answer.fault == "no_finish":
        yield _DONE
    elif answer.fault not in ("disconnect", "drip"):
        tail = chunk({}, _finish(answer))
        if answer.fault != "no_usage":
            tail += _event({**envelope, "choices": [], "usage": _usage(answer, request)})
        if answer.fault == "glued_done":
            tail = tail.rstrip()
        yield tail + _DONE * (2 if answer.fault == "double_done" else 1)


def _deltas(answer: Answer) -> Iterator[dict[str, Any]]:
    yield {"role": "assistant", "content": ""}
    for part, text in (("reasoning_content", answer.reasoning), ("content", answer.text)):
        for word in re.findall(r"\S+\s*|\s+", text):
            yield {part: word}
    for index, call in enumerate(_calls(answer)):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        half = len(arguments) // 2
        yield {
            "tool_calls": [
                {**call, "index": index, "function": {"name": name, "arguments": arguments[:half]}}
            ]
        }
        yield {"tool_calls": [{"index": index, "function": {"arguments": arguments[half:]}}]}


def _calls(answer: Answer) -> list[dict[str, Any]]:
    calls = []
    for use in answer.calls:
        arguments = use.arguments if isinstance(use.arguments, str) else json.dumps(dict(use.arguments))
        call = {"type": "function", "function": {"name": use.name, "arguments": arguments}}
        if answer.fault != "no_ids":
            call["id"] = "call_0" if answer.fault == "same_ids" else f"call_{uuid.uuid4().hex[:12]}"
        calls.append(call)
    return calls


def _finish(answer: Answer) -> str:
    return answer.finish or ("tool_calls" if answer.calls else "stop")


def _usage(answer: Answer, request: ModelRequest) -> dict[str, int]:
    said = answer.text + answer.reasoning + "".join(f"{use.name}{use.arguments}" for use in answer.calls)
    read, written = answer.usage or (input_tokens(request), len(said) // 4 + 1)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _envelope(answer: Answer, request: ModelRequest, kind: str) -> dict[str, Any]:
    model = answer.model or request.body.get("model")
    return {"id": "chatcmpl-scripted", "object": kind, "created": int(request.time), "model": model}


def _event(data: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()
