"""What a scripted model is asked, and what it can be told to answer."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from tickover_workers.protocol.prompts import RESUMED, TEST_CALL

Fault = Literal[
    # A client should accept these.
    "glued_done",
    "double_done",
    "noise",
    "plain_json",
    "no_usage",
    "no_ids",
    "same_ids",
    # A client must not take these for an answer.
    "empty_body",
    "error_body",
    "error_chunk",
    "no_finish",
    "disconnect",
    "drip",
]


@dataclass(frozen=True)
class ToolUse:
    """A tool call. Arguments given as a string are sent as they are, broken or not."""

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """A scripted reply: text, tool calls or both."""

    text: str = ""
    calls: Sequence[ToolUse] = ()
    _: KW_ONLY
    reasoning: str = ""
    delay: float = 0
    """Seconds before the first byte."""
    gate: threading.Event | None = None
    """Send nothing until this is set."""
    pace: float = 0
    """Seconds between words."""
    usage: tuple[int, int] | None = None
    """Input and output tokens. By default, a token for every four characters."""
    model: str | None = None
    """The model that claims to answer. By default, the one that was asked."""
    finish: str | None = None
    fault: Fault | None = None


@dataclass(frozen=True)
class HttpError:
    """A scripted refusal, with its HTTP status."""

    status: int
    message: str = "scripted error"
    _: KW_ONLY
    retry_after: float | str | None = None


@dataclass(frozen=True)
class ModelRequest:
    """What a script is asked: one request as the model received it."""

    body: dict[str, Any]
    headers: dict[str, str]
    """With names in lower case."""
    time: float
    """When it arrived, by `time.time()`."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body["messages"])

    @property
    def text(self) -> str:
        """The text of every message."""
        return "\n".join(map(_text, self.messages))

    @property
    def system(self) -> str:
        return "\n".join(self._texts("system"))

    @property
    def prompt(self) -> str:
        """The latest user message, other than the one that tells a resumed task the time."""
        return "".join([text for text in self._texts("user") if not text.startswith(RESUMED)][-1:])

    @property
    def is_test(self) -> bool:
        """Whether it is the call by which a worker learns, after an error, if the model answers at all."""
        return self.prompt == TEST_CALL

    @property
    def results(self) -> list[str]:
        """Every tool result so far, oldest first."""
        return self._texts("tool")

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer."""
        return [tool["function"]["name"] for tool in self.body.get("tools") or ()]

    @property
    def turn(self) -> int:
        """How many times the model has already spoken in this conversation."""
        return len(self._texts("assistant"))

    def _texts(self, role: str) -> list[str]:
        return [_text(message) for message in self.messages if message["role"] == role]


Step = str | ToolUse | Answer | HttpError | Callable[[ModelRequest], "Step"]
Script = Step | Sequence[Step]


def by_turn(*steps: Step) -> Step:
    """The first step for a new conversation, the second for its second turn, and so on; the last repeats.

    Unlike a list it keeps no count, so it serves many tasks at once and survives a killed worker.
    """
    return lambda request: steps[min(request.turn, len(steps) - 1)]


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
