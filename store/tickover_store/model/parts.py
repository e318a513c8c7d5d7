"""The typed parts of what a model reads and writes.

`opaque` is a provider's own data, such as a signature. It goes back untouched, and only to that provider.
"""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from tickover_store.model.task import Value


class _ReplyPart(Value):
    """One piece of a reply, in the order in which the model wrote it."""

    opaque: dict[str, JsonValue] = Field(default_factory=dict)


class TextPart(_ReplyPart):
    """Some of the answer."""

    type: Literal["text"] = "text"
    text: str


class ThinkingPart(_ReplyPart):
    """Reasoning, which may be only a summary, or empty with all of it in `opaque`."""

    type: Literal["thinking"] = "thinking"
    text: str = ""


class CallPart(_ReplyPart):
    """Stands for the reply's next tool call."""

    type: Literal["tool_call"] = "tool_call"


class OtherPart(_ReplyPart):
    """Something that only its provider understands."""

    type: Literal["other"] = "other"


Part = Annotated[TextPart | ThinkingPart | CallPart | OtherPart, Field(discriminator="type")]
