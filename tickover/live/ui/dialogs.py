"""The question that comes before an action, and the list of keys."""

from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from tickover.live.steering import Action
from tickover.live.ui import rows
from tickover.live.ui.ink import BLANK, Para, heading, joined, mark, say
from tickover.live.ui.widgets import Sheet

_KEYS = {
    "↑ ↓": "move (also j k, PgUp PgDn, Home End)",
    "← → enter": "fold, unfold, load older tasks",
    "tab": "switch between the tree and the page",
    "/": "search; enter also looks through older tasks",
    "i": "the inbox of tasks that wait for you",
    "e": "expand reasoning, prompts and results (or click one)",
    "f": "give the page the full width",
    "a  x": "approve or answer; reject",
    "m  n": "message a task or an agent; give it a new task",
    "r  R": "requeue; start over",
    "c  p": "cancel with descendants; pause or resume an agent",
    "esc  q": "go back; quit",
}
_GLANCE = 400
_MARKS = {"asking": "needs you", "waiting": "waits for steps or budget"}


class _Dialog(ModalScreen[str | None]):
    """A box over the screen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(None)"),
        Binding("up", "scroll(-1)"),
        Binding("down", "scroll(1)"),
        Binding("pageup", "scroll(-10)"),
        Binding("pagedown", "scroll(10)"),
    ]

    def action_scroll(self, by: int) -> None:
        self.query_one("#detail").scroll_relative(y=by, animate=False)


class Ask(_Dialog):
    """Ends with what was typed, which is empty for a plain yes, or with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "consent"), Binding("n", "dismiss(None)")]

    def __init__(self, action: Action, text: str = "", refusal: str = "") -> None:
        super().__init__()
        self._action, self._text, self._refusal = action, text, refusal

    def compose(self) -> ComposeResult:
        action = self._action
        with Vertical():
            yield Sheet(say(action.question, "bold"), BLANK)
            if action.detail:
                yield Sheet(say(action.detail), id="detail")
            if self._refusal:
                yield Sheet(say(self._refusal, "red", most=3))
            if action.asks == "consent":
                long = len(action.detail) > _GLANCE or action.detail.count("\n") > 8
                more = [("↑ ↓", "read the rest")] if long else []
                yield Sheet(rows.hints(("y", f"yes, {action.label}"), ("n", "no"), *more))
            else:
                yield Input(self._text, "Type here", compact=True, select_on_focus=False)
                yield Sheet(BLANK, rows.hints(("enter", "send"), ("esc", "go back")))

    def on_mount(self) -> None:
        for box in self.query(Input):
            self.set_focus(box)  # before the next key is routed

    def action_scroll(self, by: int) -> None:
        if self._action.detail:
            super().action_scroll(by)

    def action_consent(self) -> None:
        if self._action.asks == "consent":
            self.dismiss("")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if event.value.strip() or self._action.asks == "optional text":
            self.dismiss(event.value)


class KeyHelp(_Dialog):
    """The list of keys."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q,enter", "dismiss(None)")]

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Sheet(*self._paras(), id="detail")

    def _paras(self) -> Iterator[Para]:
        yield from (heading("Keys", "esc closes this"), BLANK)
        for key, what in _KEYS.items():
            yield Para(((what, ""),), ((key.ljust(11), "bold cyan"),))
        yield BLANK
        for states in (("running", "done", "failed", "cancelled", "queued", "scheduled"), _MARKS):
            marks = [(f"{mark(state)[0]} {_MARKS.get(state, state)}", mark(state)[1]) for state in states]
            yield Para(joined(*marks, by="  "))
