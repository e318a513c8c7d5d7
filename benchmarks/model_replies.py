"""What the benchmarks' model says, as the events of chat completions or of Anthropic's Messages API."""

import json
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

TOOL = "remember"
TOOL_RESULT = "Remembered under"
"""How the tool's answer begins. The model counts these to know its turn, so a failed call is not passed."""

_WORDS = (" The", " check", "out", " service", " answered", " slowly", ",", " so", " I", " looked", ".")
_ARGUMENT_CHUNKS = 10


class Turn(NamedTuple):
    number: int
    chunks: int
    """Pieces of text and of the tool call's arguments, together."""
    calls_tool: bool

    @property
    def words(self) -> list[str]:
        count = self.chunks - len(self.arguments)
        return ["OK", *(_WORDS[n % len(_WORDS)] for n in range(count - 1))]

    @property
    def arguments(self) -> list[str]:
        if not self.calls_tool:
            return []
        whole = json.dumps({"key": f"finding-{self.number}", "text": "Checkout is slow after each deploy."})
        cuts = [len(whole) * n // _ARGUMENT_CHUNKS for n in range(_ARGUMENT_CHUNKS + 1)]
        return [whole[cuts[n] : cuts[n + 1]] for n in range(_ARGUMENT_CHUNKS)]


@cache
def events(turn: Turn, anthropic: bool) -> tuple[bytes, ...]:
    """Each is framed as one chunk of an HTTP response."""
    made = (event.encode() for event in (_messages if anthropic else _chat)(turn))
    return tuple(b"%x\r\n%s\r\n" % (len(event), event) for event in made)


def _data(value: object) -> str:
    return f"data: {json.dumps(value, separators=(',', ':'))}\n\n"


def _chat(turn: Turn) -> Iterator[str]:
    head = {"id": "chatcmpl-" + "0" * 29, "object": "chat.completion.chunk", "created": 0, "model": "instant"}

    def chunk(finish_reason: str | None = None, **delta: object) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return _data({**head, "choices": [choice], "usage": None})

    yield chunk(role="assistant", content="")
    yield from (chunk(content=word) for word in turn.words)
    if turn.calls_tool:
        call = {"index": 0, "id": f"call_{turn.number}", "type": "function"}
        yield chunk(tool_calls=[{**call, "function": {"name": TOOL, "arguments": ""}}])
    for piece in turn.arguments:
        yield chunk(tool_calls=[{"index": 0, "function": {"arguments": piece}}])
    yield chunk("tool_calls" if turn.calls_tool else "stop")
    usage = {"prompt_tokens": 10, "completion_tokens": turn.chunks, "total_tokens": 10 + turn.chunks}
    yield _data({**head, "choices": [], "usage": usage})
    yield "data: [DONE]\n\n"


def _messages(turn: Turn) -> Iterator[str]:
    def event(kind: str, **fields: object) -> str:
        return f"event: {kind}\n{_data({'type': kind, **fields})}"

    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "instant", "content": []}
    yield event("message_start", message={**message, "usage": {"input_tokens": 10, "output_tokens": 1}})
    yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
    for word in turn.words:
        yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})
    yield event("content_block_stop", index=0)
    if turn.calls_tool:
        call = {"type": "tool_use", "id": f"toolu_{turn.number}", "name": TOOL, "input": {}}
        yield event("content_block_start", index=1, content_block=call)
        for piece in turn.arguments:
            delta = {"type": "input_json_delta", "partial_json": piece}
            yield event("content_block_delta", index=1, delta=delta)
        yield event("content_block_stop", index=1)
    stop = {"stop_reason": "tool_use" if turn.calls_tool else "end_turn"}
    yield event("message_delta", delta=stop, usage={"output_tokens": turn.chunks})
    yield event("message_stop")
