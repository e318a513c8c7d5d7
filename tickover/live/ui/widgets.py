"""Widgets that draw only the rows on screen, and wrap only the text that has changed."""

from collections.abc import Iterable
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tickover.live.outline import Line
from tickover.live.ui import rows
from tickover.live.ui.ink import Para, draw

_CURSOR = Style(bgcolor="#283246")


class Sheet(ScrollView, can_focus=False):
    """Paragraphs. With `height: auto` it is as tall as they are."""

    def __init__(self, *paras: Para, id: str | None = None) -> None:
        super().__init__(id=id)
        self._paras = paras
        self._drawn: dict[Para, list[Strip]] = {}
        self._rows: list[tuple[Strip, Para]] = []
        self._width = 0

    @property
    def room(self) -> int:
        return self.scrollable_content_region.width

    def show(self, paras: Iterable[Para]) -> None:
        paras, width = tuple(paras), self.room
        if (paras, width) == (self._paras, self._width):
            return
        known = self._drawn if width == self._width else {}
        self._paras, self._width = paras, width
        console = self.app.console
        self._drawn = {para: known.get(para) or draw(para, width or 80, console) for para in set(paras)}
        self._rows = [(strip, para) for para in paras for strip in self._drawn[para]]
        self.virtual_size = Size(0, len(self._rows))
        self.refresh()

    def on_resize(self) -> None:
        self.show(self._paras)

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        strip = self._rows[y][0] if y < len(self._rows) else Strip([])
        return strip.extend_cell_length(self.size.width).apply_style(self.rich_style)


class Page(Sheet, can_focus=True):
    """A sheet that scrolls, and that stays at its end while text arrives unless it was scrolled up."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("j", "scroll_down"), Binding("k", "scroll_up")]

    class Clicked(Message):
        """The person clicked a block."""

        def __init__(self, block: int) -> None:
            super().__init__()
            self.block = block

    @property
    def room(self) -> int:
        return max(super().room - 1, 0)  # a gap before the scrollbar

    def turn(self, paras: Iterable[Para], *, fresh: bool, follow: bool, grew_upwards: bool = False) -> None:
        at_end, height = self.scroll_target_y >= self.max_scroll_y, self.virtual_size.height
        self.show(paras)
        if follow and (fresh or at_end):
            self._jump(self.max_scroll_y)
        elif fresh or grew_upwards:
            self._jump(0 if fresh else self.virtual_size.height - height)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        y = offset.y + self.scroll_offset.y if offset else len(self._rows)
        if y < len(self._rows) and (block := self._rows[y][1].block) is not None:
            self.post_message(self.Clicked(block))

    def _jump(self, y: int) -> None:
        self.scroll_to(y=y, animate=False, immediate=True, force=True)
        self.vertical_scrollbar.position = self.scroll_y  # a bar that has yet to appear is not told


class Tree(ScrollView, can_focus=True):
    """The cursor stays on its line, and that line on its row of the screen, as others come and go."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "leap(-1)"),
        Binding("pagedown", "leap(1)"),
        Binding("home,g", "move(-1000000000)"),
        Binding("end,G", "move(1000000000)"),
        Binding("left,h", "app.fold"),
        Binding("right,l", "app.unfold"),
        Binding("enter,space", "app.toggle_line"),
    ]

    class Moved(Message):
        """The selection is on another line."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []
        self.cursor = 0
        self.now = 0

    @property
    def line(self) -> Line | None:
        return self.lines[self.cursor] if self.lines else None

    def show(self, lines: list[Line]) -> None:
        line, before, self.lines = self.line, self.cursor, lines
        self.cursor = max(min(before, len(lines) - 1), 0)
        if line and self.line and self.line.key != line.key:
            key = line.key
            moved = next((n for n, each in enumerate(lines) if each.key == key), None)
            # When a page has loaded, it stays where it is, on the first of the new lines.
            if moved is not None and lines[moved].hidden >= line.hidden:
                self.cursor = moved
        self.virtual_size = Size(0, len(lines))
        if self.cursor != before:
            if self.scroll_offset.y:
                self.scroll_to(y=self.scroll_offset.y + self.cursor - before, animate=False, immediate=True)
            self._reveal()
        self.refresh()

    def select(self, index: int) -> None:
        self.cursor = max(min(index, len(self.lines) - 1), 0)
        self._reveal()
        self.refresh()
        self.post_message(self.Moved())

    def action_move(self, by: int) -> None:
        self.select(self.cursor + by)

    def action_leap(self, pages: int) -> None:
        self.select(self.cursor + pages * self.size.height)

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        index = offset.y + self.scroll_offset.y if offset else len(self.lines)
        if index == self.cursor:
            await self.app.run_action("toggle_line")
        elif index < len(self.lines):
            self.select(index)

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        if index >= len(self.lines):
            return Strip.blank(width, self.rich_style)
        [drawn] = draw(rows.row(self.lines[index], self.now, width), width - 2, self.app.console)
        chosen = index == self.cursor
        strip = Strip([Segment("▌" if chosen else " ", Style(color="cyan")), *drawn, Segment(" ")])
        if chosen and self.has_focus:
            strip = strip.apply_style(Style(reverse=True) if self.app.no_color else _CURSOR)
        return strip.apply_style(self.rich_style)

    def _reveal(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True, force=True)
