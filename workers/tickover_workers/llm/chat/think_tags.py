"""Reasoning that a server leaves in the text, between <think> and </think>."""

import re

from tickover_workers.llm.answers import Listener

_OPENINGS = ("<think>", "<thinking>")
_LONE_CLOSING = re.compile(r"^</think>[ \t]*$", re.MULTILINE)


class ThinkTags:
    """Passes a reply's pieces on as reasoning or as content, wherever the chunks split a tag.

    Only a tag at the very start counts, so an answer may still talk about such tags.
    """

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._held = ""
        self._closing: str | None = None
        self._may_open = True
        self._has_thought = False

    @property
    def is_open(self) -> bool:
        return self._closing is not None

    def feed(self, text: str) -> None:
        if not (self._may_open or self._closing):
            self._listener("content", text)
            return
        self._held += text
        if self._closing:
            self._think(self._closing)
            return
        start = self._held.lstrip()
        if opening := next((tag for tag in _OPENINGS if start.startswith(tag)), None):
            self._held, self._closing, self._has_thought = "", opening.replace("<", "</"), True
            self.feed(start.removeprefix(opening))
        elif not any(tag.startswith(start) for tag in _OPENINGS):
            self._may_open = False
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, ""
        if self._closing:
            self._listener("reasoning", held)
        else:
            self._listener("content", held.lstrip() if self._has_thought else held)

    def _think(self, closing: str) -> None:
        thought, found, rest = self._held.partition(closing)
        if found:
            self._listener("reasoning", thought)
            self._held, self._closing = "", None
            self.feed(rest)
        else:
            sure = max(0, len(thought) - len(closing) + 1)  # the rest may be the start of the tag
            self._listener("reasoning", thought[:sure])
            self._held = thought[sure:]


def split_unopened(text: str) -> tuple[str, str]:
    """Reasoning and answer, where the chat template wrote the opening tag and only the closing one came."""
    found = _LONE_CLOSING.search(text)
    if found is None or "<think>" in text or text.count("```", 0, found.start()) % 2:
        return "", text
    return text[: found.start()].strip(), text[found.end() :].lstrip()
