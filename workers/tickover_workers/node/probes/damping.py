"""Decides which looks the agent hears of. Pure.

A change is told at once. After several in quick succession the probe is flapping: the agent is told so,
and then hears only a reminder now and again, and how things ended once they hold steady.
"""

from typing import Literal, NamedTuple

from pydantic import Field

from tickover_store.model.task import Value
from tickover_workers.node.probes.arrivals import Arrival
from tickover_workers.protocol.probes import Observation

FLAPS = 4

News = Literal["first", "changed", "flapping", "still flapping", "steady"]


class DampingTimes(NamedTuple):
    """In milliseconds."""

    settle: int
    first_reminder: int
    longest_reminder: int


class Streak(Value):
    """A value, and how many times it has changed without settling in between."""

    value: str
    changes: int = 0
    since: int = 0

    def after(self, value: str, now: int, settle: int) -> "Streak":
        if value == self.value:
            return self
        return Streak(value=value, changes=self.changes + 1 if now - self.since < settle else 1, since=now)


class ProbeState(Value):
    """It changes only when something does, so an unchanged probe stores nothing new."""

    content: Streak
    condition: Streak
    """Counted apart, so that a page which changes on every look cannot hide that it has gone down."""
    told: Observation
    told_at: int
    held: int = 0
    """Changes that the agent has not heard of."""
    reminders: int = 0
    arriving: dict[str, Arrival] = Field(default_factory=dict)
    """The files that differ from what the agent was told."""


def classify_change(
    state: ProbeState | None, look: Observation, now: int, timing: DampingTimes
) -> tuple[ProbeState, News | None]:
    told = look.brief()
    if state is None:
        content, condition = Streak(value=look.fingerprint), Streak(value=look.condition)
        first = ProbeState(content=content, condition=condition, told=told, told_at=now)
        return first, None if look.well and not look.caveat else "first"

    content = state.content.after(look.fingerprint, now, timing.settle)
    condition = state.condition.after(look.condition, now, timing.settle)
    changed = content != state.content
    held = state.held + changed
    reminder = min(timing.first_reminder << min(state.reminders, 30), timing.longest_reminder)
    streak = condition if condition != state.condition else content

    news: News
    if changed and streak.changes <= FLAPS:
        news = "changed" if streak.changes < FLAPS else "flapping"
    elif held and now - content.since >= timing.settle:
        news = "steady"
    elif held and condition.since > state.told_at and now - condition.since >= timing.settle:
        news = "still flapping"  # the condition has settled, though the content never will
    elif held and now - state.told_at >= reminder:
        news = "still flapping"
    else:
        return state.model_copy(update={"content": content, "condition": condition, "held": held}), None
    reminders = state.reminders + 1 if news == "still flapping" else 0
    return ProbeState(content=content, condition=condition, told=told, told_at=now, reminders=reminders), news
