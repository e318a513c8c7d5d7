"""Paragraphs of styled text, and how they become rows of a given width.

Everything on screen passes through `draw`, which makes escape codes visible and never reads markup.
Every state has a mark of its own, so colour only repeats what the text says.
"""

from collections.abc import Iterable
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text
from textual.strip import Strip

from tickover.terminal import output
from tickover_store.model.overview import TaskRow

Span = tuple[str, str]
"""Text, and its style."""

FAINT = "bright_black"
MUTED = "white"

_STATES: dict[str, Span] = {
    "scheduled": ("◷", "blue"),
    "queued": ("○", MUTED),
    "running": ("●", "cyan"),
    "waiting": ("◇", "blue"),
    "asking": ("◆", "yellow"),
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "cancelled": ("⊘", MUTED),
}


class Para(NamedTuple):
    """A paragraph of styled spans, before it is wrapped."""

    spans: tuple[Span, ...] = ()
    lead: tuple[Span, ...] = ()
    """Before the first row."""
    margin: tuple[Span, ...] = ()
    """Before the others. By default, as many spaces as the lead is wide."""
    right: tuple[Span, ...] = ()
    """At the end of the first row."""
    most: int = 0
    """Rows, past which it is cut. 0 is no limit."""
    foot: tuple[Span, ...] = ()
    """Before the last row, instead."""
    block: int | None = None
    """What a click on it folds or unfolds."""


BLANK = Para()


def say(text: str, style: str = "", *, most: int = 0) -> Para:
    return Para(((text, style),), most=most)


def heading(text: str, note: str = "") -> Para:
    return Para(((text, "bold"), (f"  {note}", MUTED)), most=1)


def mark(state: str) -> Span:
    return _STATES[state]


def mark_of(task: TaskRow) -> Span:
    return mark("asking" if task.request else task.state)


def joined(*spans: Span, by: str = " · ") -> tuple[Span, ...]:
    """Those that have text, with a separator between them."""
    return tuple(part for span in spans if span[0] for part in ((by, FAINT), span))[1:]


def fitted(width: int, *spans: Span) -> tuple[Span, ...]:
    """Joined, without as many of the last as do not fit."""
    while len(spans) > 1 and cells(joined(*spans)) > width:
        spans = spans[:-1]
    return joined(*spans)


def cells(spans: Iterable[Span]) -> int:
    return sum(cell_len(text) for text, _ in spans)


def rule(width: int, label: str = "") -> Para:
    return say(f" {label}".rstrip().rjust(width, "─"), FAINT, most=1)


def amount(number: float) -> str:
    """950, 12.4k, 3.1M."""
    for size, unit in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if number >= size:
            return f"{number / size:.1f}".removesuffix(".0") + unit
    return f"{number:.0f}"


def age(ms: int) -> str:
    """In its largest unit."""
    seconds = max(ms, 0) // 1000
    size, unit = next(
        each for each in ((86_400, "d"), (3_600, "h"), (60, "m"), (0, "s")) if seconds >= each[0]
    )
    return f"{seconds // (size or 1)}{unit}"


def draw(para: Para, width: int, console: Console) -> list[Strip]:
    lead, right = _text(para.lead), _text(para.right)
    margin = _text(para.margin) if para.margin else Text(" " * lead.cell_len)
    room = max(width - lead.cell_len - (right.cell_len + 1 if right else 0), 1)
    enough = para.most * room * 4 or None  # wrapping the rest of a folded text would be wasted
    if para.most == 1:
        rows = [
            _text(tuple((text[:enough].replace("\n", " ").replace("\t", " "), s) for text, s in para.spans))
        ]
        rows[0].truncate(room, overflow="ellipsis")
    else:
        rows = list(
            _text(tuple((text[:enough], style) for text, style in para.spans)).wrap(console, room, tab_size=4)
        )
        if para.most and (len(rows) > para.most or any(text[enough:] for text, _ in para.spans)):
            rows = rows[: para.most]
            rows[-1].rstrip()
            rows[-1].truncate(max(room - 2, 1))
            rows[-1].append(" …", MUTED)
    if right:
        rows[0].truncate(room, pad=True)
        rows[0] = Text.assemble(rows[0], " ", right)
    leads = [lead, *[margin] * (len(rows) - 1)]
    leads[-1] = _text(para.foot) or leads[-1]
    rows = [Text.assemble(*parts) for parts in zip(leads, rows, strict=True)]
    return [Strip(row.render(console)).adjust_cell_length(width) for row in rows]


def _text(spans: tuple[Span, ...]) -> Text:
    return Text.assemble(*((output.safe(text), style) for text, style in spans))
