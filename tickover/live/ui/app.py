"""The screen, and what its keys do."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import ClassVar

from redis.exceptions import RedisError
from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widget import AwaitMount
from textual.widgets import Input

from tickover.config.user import login_name
from tickover.live import outline, steering
from tickover.live.feed import Feed, Selection
from tickover.live.polling import Poller
from tickover.live.steering import Action
from tickover.live.ui import colours, rows
from tickover.live.ui.detail import Detail
from tickover.live.ui.dialogs import Ask, KeyHelp
from tickover.live.ui.ink import Para, age
from tickover.live.ui.widgets import Sheet, Tree
from tickover.operations import Store
from tickover.operations.profiles import Gauges
from tickover_store.model.errors import StoreUnavailable, TickoverError

_FRAME_SECONDS = 0.1
_GAUGE_SECONDS = 1.0
_NOTICE_SECONDS = 6.0


class Watch(App[None]):
    """The Textual app of `tickover watch`."""

    CSS_PATH = "watch.tcss"
    TITLE = "tickover watch"
    AUTO_FOCUS = "#tree"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "quit"),
        Binding("ctrl+c", "quit", priority=True),
        Binding("question_mark", "keys"),
        Binding("slash", "search"),
        Binding("escape", "retreat"),
        Binding("down", "focus('tree')"),  # out of the search box
        Binding("i", "inbox"),
        Binding("e", "expand"),
        Binding("f", "widen"),
        *(Binding(key, f"steer('{key}')") for key in "axmnrRcp"),
    ]

    def __init__(self, store: Store, until: Callable[[], bool] | None = None) -> None:
        plain = "NO_COLOR" in os.environ
        super().__init__(ansi_color=plain)
        self.register_theme(colours.THEME)
        self.ansi_theme_dark = colours.PALETTE
        self.theme = "ansi-dark" if plain else colours.THEME.name
        self.animation_level = "none"
        self.feed, self.gauges, self.shape = Feed(store), Gauges(store), outline.Shape()
        self.outline, self.detail = Tree(id="tree"), Detail(self.feed, self.gauges)
        self._store, self._until, self._person = store, until, login_name()
        self._following = Poller(self.feed.step, _FRAME_SECONDS)
        self._gauging = Poller(self.gauges.step, _GAUGE_SECONDS)
        self._header, self._banner, self._notice, self._keys = (
            Sheet(id=name) for name in ("header", "banner", "notice", "keys")
        )
        self._search = Input(placeholder="Search", id="search", compact=True)
        self._left = Vertical(self._search, self.outline, id="left")
        self._searched = ""
        self._listed: object = None
        self._notice_ends = 0.0
        self._heard = time.monotonic()

    def on_load(self) -> None:
        self._following.start()
        self._gauging.start()

    def compose(self) -> ComposeResult:
        yield from (self._header, self._banner)
        yield Horizontal(self._left, self.detail, id="panes")
        yield from (self._notice, self._keys)

    def on_mount(self) -> None:
        self.set_interval(_FRAME_SECONDS, self._paint)

    def on_unmount(self) -> None:
        self._following.stop()
        self._gauging.stop()

    async def on_event(self, event: events.Event) -> None:
        """Act on each key before the next is routed.

        Textual routes all the keys of one read first. Text typed just after `/` or `m` would then reach
        the tree, where `r` requeues and `q` quits.
        """
        if isinstance(event, events.Key) and not event.is_forwarded and self.app_focus:
            bound = None if isinstance(self.focused, Input) else self.active_bindings.get(event.key)
            if bound and await self.run_action(bound.binding.action, bound.node):
                return
        await super().on_event(event)

    # Drawing

    def _paint(self) -> None:
        if crash := self._following.crash or self._gauging.crash:
            raise crash
        if self._until and self._until():
            self.exit()
        feed, tree = self.feed, self.outline
        with feed.lock:
            now = feed.head.now if feed.head else 0
            if self._listed != feed.version:
                self._listed = feed.version
                tree.show(outline.lines(feed.board, self.shape, feed.wants.task))
            if now // 1000 != tree.now // 1000:
                tree.now = now
                tree.refresh()
            nothing = "Nothing matches." if self.shape.query else "Nothing waits for you."
            self.detail.show(tree.line, nothing if feed.head else "", now)
            asking = len(feed.board.inbox())
        self._want()
        self._paint_edges(asking)

    def _paint_edges(self, asking: int) -> None:
        trouble, search = self._following.trouble or self._gauging.trouble, self.feed.search
        if trouble is None:
            self._heard = time.monotonic()
            self._banner.show([])
        else:
            lost = "The store is unreachable. " if isinstance(trouble, StoreUnavailable) else ""
            again = f" Trying again for {age(int((time.monotonic() - self._heard) * 1000))}."
            self._banner.show([Para(((lost, "bold red"), (str(trouble), "red"), (again, "")), most=3)])
        header = rows.header(
            self._store.namespace, self.gauges.fleet, asking, bool(trouble), self._header.room
        )
        self._header.show([header])
        if time.monotonic() > self._notice_ends:
            self._notice.show([])
        looked = (
            f"{'searching' if search.left else 'searched'} {search.looked:,} tasks" if search.query else ""
        )
        titles = "Inbox" if self.shape.inbox else "Agents", looked or None
        if titles != (self._left.border_title, self._left.border_subtitle):
            self._left.border_title, self._left.border_subtitle = titles
        self._keys.show([rows.keys(self._hints(), self._keys.room)])

    def _hints(self) -> list[tuple[str, str]]:
        if self._search.has_focus:
            return [("enter", "search older tasks too"), ("esc", "clear")]
        line, narrowed = self.outline.line, self.shape.inbox or self.shape.query or not self._left.display
        return [
            *((action.key, action.label) for action in self._offered()),
            *([("enter", "load more")] if line and line.kind == "more" else []),
            *([("esc", "back")] if narrowed else [("i", "inbox")]),
            *([("e", "expand")] if line and line.task else []),
            ("/", "search"),
            ("tab", "other pane"),
            ("f", "full width"),
        ]

    def _want(self) -> None:
        line = self.outline.line
        wants = Selection(
            line.task.id if line and line.task else None, dict(self.shape.depths), self._searched
        )
        agent = line.agent.name if line and line.agent and not line.task else None
        if wants != self.feed.wants:
            self.feed.wants = wants
            self._following.hurry()
        if agent and agent != self.gauges.agent:
            self._gauging.hurry()
        self.gauges.agent = agent

    def _reshape(self) -> None:
        self._listed = None
        self._paint()

    # Looking around

    def on_tree_moved(self) -> None:
        self._paint()

    def action_toggle_line(self) -> None:
        line = self.outline.line
        if line and line.open:
            self.action_fold()
        elif line and line.open is None and line.kind != "more":
            self.detail.page.focus()
        else:
            self.action_unfold()

    def action_unfold(self) -> None:
        line, shape = self.outline.line, self.shape
        if line and line.kind == "more":
            shape.depths[line.branch] = shape.depth(line.branch) + outline.PAGE
        elif line and line.open is False:
            shape.opened[line.branch], shape.depths[line.branch] = True, shape.depth(line.branch)
        self._reshape()

    def action_fold(self) -> None:
        tree, line = self.outline, self.outline.line
        if line and line.open:
            self.shape.opened[line.branch] = False
            self.shape.depths.pop(line.branch, None)
            self._reshape()
        elif line and line.guide:
            tree.select(max(n for n in range(tree.cursor) if len(tree.lines[n].guide) < len(line.guide)))

    def action_inbox(self) -> None:
        self.shape.inbox, self._left.display = not self.shape.inbox, True
        self._reshape()
        if self.shape.inbox:
            self.outline.select(0)
        self.outline.focus()

    def action_search(self) -> None:
        self._left.display = self._search.display = True
        self.set_focus(self._search)  # at once, unlike `focus`

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input is self._search:
            self.shape.query, self._searched = event.value, ""
            self._reshape()
            if event.value:
                self.outline.select(0)

    def on_input_submitted(self) -> None:
        self._searched = self.shape.query.strip()
        self._search.display = bool(self._searched)
        self.outline.focus()

    def action_retreat(self) -> None:
        if not self._left.display:
            self._left.display = True
        elif self._search.display:
            self._search.display, self._search.value = False, ""
        elif self.shape.inbox:
            self.action_inbox()
        self.outline.focus()

    def action_expand(self) -> None:
        self.detail.toggle_folds()

    def action_widen(self) -> None:
        self._left.display = not self._left.display
        (self.outline if self._left.display else self.detail.page).focus()

    def action_keys(self) -> None:
        self.push_screen(KeyHelp())

    # Stepping in

    def _offered(self) -> list[Action]:
        return steering.offered(self._store, self.outline.line, self._person)

    async def action_steer(self, key: str) -> None:
        for action in self._offered():
            if action.key == key and action.asks == "nothing":
                self._perform(action, "")
            elif action.key == key:
                await self._ask(action)

    def _ask(self, action: Action, text: str = "", refusal: str = "") -> AwaitMount:
        return self.push_screen(Ask(action, text, refusal), lambda typed: self._perform(action, typed))

    def _perform(self, action: Action, text: str | None) -> None:
        if text is None:
            return

        async def perform() -> None:
            try:
                await asyncio.to_thread(action.perform, text)
            except (TickoverError, RedisError) as error:
                if text:  # what was typed is not lost
                    self._notice.show([])
                    self._ask(action, text, str(error))
                else:
                    self._tell(("✗ ", "red"), str(error))
            else:
                self._tell(("✓ ", "green"), action.done)
            self._following.hurry()
            self._gauging.hurry()

        self._tell(("… ", ""), "Sending.")  # a store that hangs takes seconds to fail
        self.run_worker(perform())

    def _tell(self, sign: tuple[str, str], text: str) -> None:
        self._notice_ends = time.monotonic() + _NOTICE_SECONDS
        self._notice.show([Para(((text, ""),), (sign,), most=3)])
