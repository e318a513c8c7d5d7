"""The right-hand side: a title that stays, and the page of whatever is selected."""

from collections.abc import Iterable

from textual.app import ComposeResult
from textual.containers import Vertical

from tickover.live.feed import Feed
from tickover.live.outline import Line
from tickover.live.ui import panels, transcript
from tickover.live.ui.ink import BLANK, Para, rule, say
from tickover.live.ui.widgets import Page, Sheet
from tickover.operations.profiles import Gauges
from tickover_store.model.overview import TaskRow

_BLOCKS = 60
_STEPS = 50


class Detail(Vertical):
    """The right-hand pane: the overview, an agent or a task."""

    def __init__(self, feed: Feed, gauges: Gauges) -> None:
        super().__init__(id="right")
        self.page = Page(id="page")
        self._title = Sheet(id="title")
        self._feed, self._gauges = feed, gauges
        self._subject: object = None
        self._blocks = _BLOCKS
        self._first = 0
        self._expanded = False
        self._clicked: set[int] = set()

    def compose(self) -> ComposeResult:
        yield self._title
        yield self.page

    def toggle_folds(self) -> None:
        self._expanded, self._clicked = not self._expanded, set()

    def on_page_clicked(self, message: Page.Clicked) -> None:
        self._clicked ^= {message.block}

    def show(self, line: Line | None, nothing: str, now: int) -> None:
        """Call it with the feed's lock held."""
        board, width, profile = self._feed.board, self.page.room, self._gauges.profile
        if line is None:
            title = [say(nothing, "bold"), BLANK]
            self._turn(None, [])
        elif line.task:
            title = transcript.task_title(line.task, now, width)
            self._show_task(line.task, now)
        elif line.agent:
            name = line.agent.name
            profile = profile if profile and profile.listing.name == name else None
            title = panels.agent_title(line.agent, profile)
            self._turn(name, panels.agent(board, name, profile, now, width))
        else:
            title = panels.overview_title(board)
            self._turn((), panels.overview(board, self._gauges.fleet, now, width, self._expanded))
        self._title.show([*title, rule(width, line.task.id if line and line.task else "")])

    def _turn(self, subject: object, page: Iterable[Para]) -> None:
        self.page.turn(page, fresh=subject != self._subject, follow=False)
        self._subject = subject

    def _show_task(self, row: TaskRow, now: int) -> None:
        task, talk = self._feed.task, self._feed.conversation
        if task is None or talk is None or task.id != row.id:
            self._turn(None, [])
            return
        fresh = self._subject != (row.id, talk.round)
        if fresh:
            self._subject, self._blocks, self._clicked = (row.id, talk.round), _BLOCKS, set()
        earlier = not fresh and self._first > 0 and self.page.scroll_target_y == 0 < self.page.max_scroll_y
        if earlier:
            self._first = max(self._first - _BLOCKS, 0)
            self._blocks = len(talk.blocks) - self._first
        elif fresh or self.page.scroll_target_y >= self.page.max_scroll_y:  # not under a reader's eyes
            self._first = max(len(talk.blocks) - self._blocks, 0)
        steps = [each for each in self._feed.board.newest() if each.parent == row.id][:_STEPS][::-1]
        paras = transcript.transcript(task, talk, steps, self._first, self._is_open, now)
        self.page.turn(paras, fresh=fresh, follow=True, grew_upwards=earlier)

    def _is_open(self, block: int) -> bool:
        return self._expanded != (block in self._clicked)
