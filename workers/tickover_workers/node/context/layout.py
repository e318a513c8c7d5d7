"""Fits sections of history into a number of bytes. Pure.

Sizes are UTF-8 bytes, at three to a token. English prose runs nearer four, but ids, numbers and other
scripts do not, and the estimate must hold for a model whose tokenizer we cannot know.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tickover_store.model.text import size
from tickover_workers.llm.prompt import SIGNAL_READER
from tickover_workers.llm.tokens import estimate
from tickover_workers.protocol.prompts import CUT

BYTES_PER_TOKEN = 3
_SHORTEST = 100
"""A text is not cut below this many bytes while a whole item could be left out instead."""
QUOTE = "\n  > "
_ROOMY_SHARE = 0.6
"""What the slow sections may take while the others are not short of room."""


def tokens(text: str) -> int:
    return estimate(text, BYTES_PER_TOKEN)


def quoted(text: str) -> str:
    """Text to follow `QUOTE`. Each line is marked, so that none can pass for a heading or a label of ours."""
    return QUOTE.join(text.splitlines())


def _characters(quotation: str) -> int:
    """Its length without the marks that `quoted` added."""
    return len(quotation) - quotation.count(QUOTE) * (len(QUOTE) - 1)


def cut(text: str, most: int, keep_end: bool = False) -> str:
    if size(text) <= most:
        return text
    data, kept = text.encode(errors="replace"), max(0, most - len(CUT))
    end = kept // 2 if keep_end else 0
    start = data[: kept - end].decode(errors="ignore").rstrip("\n >")  # never within a line's mark
    return start + CUT + data[len(data) - end :].decode(errors="ignore")


class PromptItem(NamedTuple):
    """One thing to show: labels that stay whole, each followed by a text that may be cut."""

    parts: tuple[tuple[str, str], ...]
    place: tuple[int, int] | str = ""
    """Where it is shown, once it is chosen."""
    keep_end: bool = False
    id: str = ""
    """By which `recall` opens it whole. It is shown only if the text is cut."""
    readable: bool = False
    """Whether it is a new signal, whose rest the model is told how to read."""

    def render(self, most: int | None = None) -> str:
        if most is None:
            return "".join(label + text for label, text in self.parts)
        shown = "".join(label + cut(text, most, self.keep_end) for label, text in self.parts)
        if all(size(text) <= most for _, text in self.parts):
            return shown
        kept = _characters(cut(self.parts[0][1], most)) - len(CUT) if self.readable else 0
        return shown + self._reference + self._notice(kept)

    def size(self, most: int) -> int:
        texts = sum(size(label) + min(size(text), most) for label, text in self.parts)
        return 1 + texts + len(self._reference)

    def least(self, most: int) -> int:
        """The room that it needs if texts may be cut to `most` bytes."""
        return min(self.size(most) + self.notice_size(), self.size(1 << 30))

    def notice_size(self) -> int:
        """The most that is added to its size if it is cut."""
        return len(self._notice(0)) + 8 if self.readable else 0

    def _notice(self, kept: int) -> str:
        if not self.readable:
            return ""
        total = _characters(self.parts[0][1])
        return (
            f"\n[{total - kept:,} of {total:,} characters are left out. "
            f'To read on, call {SIGNAL_READER} with id "{self.id}" and offset {kept}.]'
        )

    @property
    def _reference(self) -> str:
        return self.id and f" (id {self.id})"


@dataclass
class PromptSection:
    """One part of the history, which shortens itself to fit the room that it is given."""

    heading: str
    items: Sequence[PromptItem]
    """The most important first."""
    share: float
    """The part of the room that it can count on."""
    omitted: Callable[[int], str] = lambda shown: ""
    """A line for what is left out when only so many items are shown, or nothing if that is all there is."""
    shortest: int = _SHORTEST
    denser: "Callable[[], PromptSection] | None" = None
    """A coarser telling, to use before leaving items out."""

    @cached_property
    def whole(self) -> str:
        return self._render(len(self.items), None)

    def within(self, room: int) -> str:
        """Cuts the longest texts first, then leaves out the least important items."""
        if size(self.whole) <= room:
            return self.whole
        notices = (size(self.omitted(shown)) for shown in (0, len(self.items)))
        whole_room, room = room, room - size(self.heading) - max(notices) - 16  # a notice's numbers vary
        if room < 0:
            return ""
        shown, left = 0, room
        while shown < len(self.items) and (left := left - self.items[shown].least(self.shortest)) >= 0:
            shown += 1
        if shown < len(self.items) and self.denser:
            return self.denser().within(whole_room)
        if not shown and self.items and self.items[0].least(_SHORTEST // 2) <= room:
            shown = 1
        chosen = self.items[:shown]
        labels = sum(item.size(0) for item in chosen)
        texts = [size(text) for item in chosen for _, text in item.parts]
        added = [(size(item.parts[0][1]), item.notice_size()) for item in chosen if item.readable]

        def taken(most: int) -> int:
            return labels + sum(min(most, t) for t in texts) + sum(more for t, more in added if t > most)

        too_long = bisect_left(range(room + 1), True, key=lambda most: taken(most) > room)
        return self._render(shown, too_long - 1)

    def _render(self, shown: int, most: int | None) -> str:
        lines = [item.render(most) for item in sorted(self.items[:shown], key=lambda item: item.place)]
        if omitted := self.omitted(shown):
            lines.append(omitted)
        return "\n".join([self.heading, *lines]) + "\n\n" if lines else ""


def fit(slow: Sequence[PromptSection], fast: Sequence[PromptSection], room: int) -> dict[str, str]:
    """The texts, by heading. Each list has its most important section first.

    The slow sections get one of two fixed amounts, so that they read the same while the fast ones change.
    """
    claimed = sum(min(size(section.whole), int(section.share * room)) for section in fast)
    roomy = int(_ROOMY_SHARE * room)
    slow_room = roomy if roomy + claimed <= room else int(sum(section.share for section in slow) * room)
    texts = _share(slow, slow_room, room)
    return texts | _share(fast, room - sum(map(size, texts.values())), room)


def _share(sections: Sequence[PromptSection], room: int, whole_room: int) -> dict[str, str]:
    """A section gets its share of the whole if it needs it; what is over goes to the first in need."""
    given = [min(size(section.whole), int(section.share * whole_room)) for section in sections]
    spare = room - sum(given)
    texts = {}
    for section, allowance in zip(sections, given, strict=True):
        texts[section.heading] = section.within(allowance + spare)
        spare += allowance - size(texts[section.heading])
    return texts
