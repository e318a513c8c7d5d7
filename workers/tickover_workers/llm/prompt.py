"""What a model is asked, in one form for every API."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from tickover_store.model.attachments import Attachment
from tickover_store.model.entries import Reply, ToolCall
from tickover_workers.llm import tokens

Json = dict[str, Any]
_FRAMING_TOKENS = 4

SIGNAL_READER = "read_signal"
"""The one tool that may be declared for an agent that has none."""


@dataclass
class PromptMessage:
    """One message. Its text may be shortened in place to make the prompt fit."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    files: Sequence[Attachment] = ()
    stable: bool = False
    """The prompt up to here is worth caching."""
    calls: Sequence[ToolCall] = ()
    """An assistant's, each with arguments that are a JSON object."""
    reply: Reply | None = None
    """What an assistant's message was made from, which has its provider's own data."""
    answers: ToolCall | None = None
    """The call that a tool's message is the result of."""
    verbatim: Mapping[str, Any] | None = None
    """A runner's own chat message, which a chat endpoint gets as it is."""

    @property
    def tokens(self) -> int:
        thought = self.reply.reasoning if self.reply and self.calls else ""
        calls = json.dumps([call.model_dump() for call in self.calls]) if self.calls else ""
        return (
            _FRAMING_TOKENS
            + sum(map(tokens.estimate, (self.text, thought, calls)))
            + sum(file.tokens for file in self.files)
        )


@dataclass(frozen=True)
class Prompt:
    """The messages and tools of one request."""

    messages: Sequence[PromptMessage]
    tools: Sequence[Json] = ()
    """Declared as chat completions declare them."""
    tool_choice: str | None = None
    """"required", or the name of the tool that must be called."""
    cut_results: bool = False
    """Whether the model needs a way to read the rest of some result."""

    @cached_property
    def tokens(self) -> int:
        return sum(message.tokens for message in self.messages) + tokens.estimate_tools(self.tools)


def mended_schema(schema: Any) -> Any:
    """The same JSON Schema, with the `properties` and `items` without which strict providers refuse it."""
    if isinstance(schema, list):
        return [mended_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    mended = dict(schema)
    for key in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
        if key in mended:
            mended[key] = mended_schema(mended[key])
    for key in ("properties", "patternProperties", "$defs", "definitions"):
        if isinstance(named := mended.get(key), dict):
            mended[key] = {name: mended_schema(each) for name, each in named.items()}
    kinds = mended.get("type")
    kinds = kinds if isinstance(kinds, list) else [kinds]
    if "object" in kinds:
        mended.setdefault("properties", {})
    if "array" in kinds:
        mended.setdefault("items", {})
    return mended


def parameters_of(function: Mapping[str, Any]) -> Json:
    """A tool's parameters as every provider takes them: the schema of an object."""
    mended: Json = mended_schema({"type": "object", **(function.get("parameters") or {})})
    return mended


def mended_tool(tool: Json) -> Json:
    function = tool.get("function")
    return tool | {"function": function | {"parameters": parameters_of(function)}} if function else tool
