"""Between our messages and those of chat completions."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tickover_store.model.attachments import PDF, Attachment, EncodedFile
from tickover_store.model.entries import Reply, ToolCall
from tickover_store.model.parts import CallPart, OtherPart, ThinkingPart
from tickover_workers.llm.prompt import Json, PromptMessage


def to_chat(messages: Iterable[PromptMessage], provider: str = "", model: str = "") -> list[Json]:
    """A reply's opaque data is included only if this provider wrote it."""
    sent = []
    for message in messages:
        said = dict(message.verbatim or _plain(message))
        if message.reply:
            _add_opaque(said, message.reply, provider, model)
        sent.append(said)
    return sent


def from_chat(messages: Iterable[Mapping[str, Any]], replies: Sequence[Reply] = ()) -> list[PromptMessage]:
    """A runner's messages. One that has the calls of one of `replies` gets its opaque data back."""
    by_call = {reply.tool_calls[0].id: reply for reply in replies if reply.tool_calls}
    known: dict[str, ToolCall] = {}
    read = []
    for said in messages:
        role: Any = "system" if said["role"] == "developer" else said["role"]
        calls = [_call(each) for each in said.get("tool_calls") or ()]
        known |= {call.id: call for call in calls}
        reply = by_call.get(calls[0].id) if calls else None
        content = said.get("content") or ""
        blocks = [{"text": content}] if isinstance(content, str) else content
        read.append(
            PromptMessage(
                role,
                "\n".join(block["text"] for block in blocks if block.get("text")),
                files=[file for block in blocks if (file := _attachment(block))],
                calls=calls,
                reply=reply if reply and len(reply.tool_calls) == len(calls) else None,
                answers=known.get(said.get("tool_call_id", "")),
                verbatim=said,
            )
        )
    return read


def _plain(message: PromptMessage) -> Json:
    said: Json = {"role": message.role}
    if message.answers:
        said["tool_call_id"] = message.answers.id
    said["content"] = (
        [*map(_block, message.files), {"type": "text", "text": message.text}]
        if message.files
        else message.text
    )
    if message.calls:
        said["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    return said


def _add_opaque(said: Json, reply: Reply, provider: str, model: str) -> None:
    parts = reply.parts_for(provider, model)
    for part in parts:
        if isinstance(part, OtherPart):
            said |= part.opaque
        # Reasoning matters only on the way to a call, and some servers refuse it elsewhere.
        elif isinstance(part, ThinkingPart) and part.opaque and said.get("tool_calls"):
            said.setdefault(str(part.opaque["field"]), part.text)
    if said.get("tool_calls"):
        own = [part.opaque for part in parts if isinstance(part, CallPart)]
        said["tool_calls"] = [call | fields for call, fields in zip(said["tool_calls"], own, strict=True)]


def _block(file: Attachment) -> Json:
    url = f"data:{file.media_type};base64,{file.data}"
    if file.media_type == PDF:
        return {"type": "file", "file": {"filename": file.name, "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def _attachment(block: Mapping[str, Any]) -> Attachment | None:
    file = block.get("file") or {}
    url = file.get("file_data") or (block.get("image_url") or {}).get("url") or ""
    if not url.startswith("data:"):
        return None
    return EncodedFile(data=url.partition(",")[2], name=file.get("filename", "")).read()


def _call(said: Mapping[str, Any]) -> ToolCall:
    function = said.get("function") or {}
    arguments = function.get("arguments") or "{}"
    return ToolCall(
        id=said.get("id", ""),
        name=function.get("name", ""),
        arguments=arguments if isinstance(arguments, str) else json.dumps(arguments),
    )
