"""How each kind of thing in an agent's past is written down for the model."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from html import escape
from typing import NamedTuple

from tickover_store.agents.history import TaskExcerpt
from tickover_store.model.agent import Signal, Summary
from tickover_store.model.times import to_time
from tickover_workers.node.context.layout import PromptItem, inert

_VARYING = re.compile(r"[0-9a-f]*\d[0-9a-f]*")


def results_id(after: int, through: int) -> str:
    return f"results:{after + 1}-{through}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def repeats(signals: Iterable[Signal]) -> list[list[Signal]]:
    """Signals that say the same thing, in the order in which each first came."""
    groups: dict[tuple[str | None, str], list[Signal]] = {}
    for signal in signals:
        groups.setdefault((signal.source, signal.text), []).append(signal)
    return list(groups.values())


def alike(tasks: Iterable[TaskExcerpt], loosely: bool = False) -> list[list[TaskExcerpt]]:
    """Tasks that went the same way. Loosely, those that differ only in their numbers too."""
    groups: dict[object, list[TaskExcerpt]] = {}
    for task in tasks:
        said = f"{task.input}\0{task.output}\0{task.error.message if task.error else ''}"
        what = _VARYING.sub("0", said) if loosely else (said, task.due)
        key = (task.state, task.level, task.waiting_for, what)
        groups.setdefault(key, []).append(task)
    return list(groups.values())


def memory(key: str, text: str) -> PromptItem:
    return PromptItem(((f'<entry key="{escape(key)}">', inert(text)), ("</entry>", "")), key)


def bare(signal: Signal, room: int) -> str:
    """As much of a signal as fits where there is no room for its time and source."""
    item = PromptItem(((f'<signal id="{signal.id}">', inert(signal.text)), ("</signal>", "")))
    return item.render(room - item.size(0))


class ItemWriter(NamedTuple):
    """Writes times in the agent's zone, and leaves out the date when it is today's."""

    now: int
    zone: tzinfo = UTC

    def time(self, ms: int) -> str:
        local, today = _local(ms // 1000, self.zone), _local(self.now // 1000, self.zone)[:10]
        return local[11:19] if local.startswith(today) else local[:16]

    def clock(self) -> str:
        return f"It is {to_time(self.now).astimezone(self.zone):%A %Y-%m-%d %H:%M:%S %z} ({self.zone})."

    def signal(self, same: Sequence[Signal]) -> PromptItem:
        first, last = min(same, key=lambda one: one.seq), max(same, key=lambda one: one.seq)
        label = f'<signal id="{last.id}" time="{self.time(last.time)}"'
        if last.source:
            label += f' from="{escape(last.source[:100])}"'
        if any(one.urgent for one in same):
            label += ' urgent="yes"'
        if len(same) > 1:
            label += f' times="{len(same)}" since="{self.time(first.time)}"'
        # Placed by its latest, so that in "down, up, down" the last word is still "down".
        return PromptItem(((f"{label}>", inert(last.text)), ("</signal>", "")), (0, last.seq))

    def task(self, same: Sequence[TaskExcerpt]) -> PromptItem:
        """One line for the first of these tasks, which counts the others."""
        task = same[0]
        time = task.finished or task.created
        state = f"waiting for {task.waiting_for}" if task.waiting_for else task.state
        label = f"- {task.id} {self.time(time)} {f'{task.level} tick' if task.level else task.kind} {state}"
        if task.state == "scheduled" and task.due:
            label += f" for {self.time(task.due)}"
        if task.agent_requeues:
            label += f", requeued {counted(task.agent_requeues, 'time')}"
        if len(same) > 1:
            since = min(one.finished or one.created for one in same)
            label += f" ({len(same)} like this since {self.time(since)})"
        parts = [(f"{label}: ", _line(task.input))] if task.input else [(label, "")]
        if task.error:
            parts.append((" => ", _line(f"{task.error.code}: {task.error.message}")))
        elif task.output:
            parts.append((" => ", _line(task.output)))
        return PromptItem(tuple(parts), (task.state != "failed", task.seq or time))

    def summary(self, summary: Summary) -> PromptItem:
        tag = "digest" if summary.level == "hour" else "report"
        label = f'<{tag} id="{summary.task}" time="{self.time(summary.time)}"'
        if summary.count:
            absorbed = results_id(summary.after, summary.through)
            label += f' absorbed="{counted(summary.count, "result")}, id {absorbed}"'
        return PromptItem(
            ((f"{label}>", inert(summary.text)), (f"</{tag}>", "")), (0, summary.seq), keep_end=True
        )


@lru_cache(maxsize=256)
def _local(second: int, zone: tzinfo) -> str:
    return datetime.fromtimestamp(second, zone).isoformat(" ")


def _line(text: str) -> str:
    return inert(" ".join(text.split()))
