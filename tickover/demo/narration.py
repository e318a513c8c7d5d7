"""Events as lines of a story."""

import textwrap
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from tickover.terminal import output
from tickover.terminal.output import Styled
from tickover_store.model.event import Event

_STYLES = {
    "you": "red",
    "probe": "yellow",
    "tool": "cyan",
    "minute": "green",
    "hour": "blue",
    "day": "magenta",
}
_WIDTH = 100
_MARGIN = 18


@dataclass(frozen=True)
class StoryLine:
    """One line of the story, with when it happened and to whom."""

    seconds: float
    who: str
    text: str


@dataclass
class Narrator:
    """Puts events into words, and keeps the lines."""

    aloud: bool
    workers: Mapping[str, str] = field(default_factory=dict)
    """What to call each worker."""
    lines: list[StoryLine] = field(default_factory=list)
    began: float = field(default_factory=time.time)
    _levels: dict[str | None, str] = field(default_factory=dict)
    _summing_up: bool = False
    _started: set[str | None] = field(default_factory=set)

    def heading(self, text: str) -> None:
        if self.aloud:
            output.line()
            output.line(Styled(text, "bold"))

    def say(self, who: str, text: str, at: float | None = None) -> None:
        line = StoryLine(round((at or time.time()) - self.began, 1), who, text)
        self.lines.append(line)
        if self.aloud:
            wrapped = ("\n" + " " * _MARGIN).join(textwrap.wrap(output.safe(text), _WIDTH - _MARGIN))
            output.line(
                Styled(f"{line.seconds:6.1f}s ", "dim"),
                Styled(who.ljust(8), _STYLES.get(who, "dim")),
                wrapped,
            )

    def tell(self, event: Event) -> None:
        if event.type == "task.submitted":
            self._levels[event.task] = event.data.get("level", "task")
        level = self._levels.get(event.task, "task")
        if event.type == "task.done" and level in ("hour", "day") and not self._summing_up:
            self._summing_up = True
            self.heading("The hour and the day are summed up")
        if told := self._in_words(event, level):
            self.say(*told, at=event.time.timestamp())

    def _in_words(self, event: Event, level: str) -> tuple[str, str] | None:
        data = event.data
        match event.type:
            case "signal.received":
                seen = [
                    line.removeprefix("Now: ") for line in data["text"].splitlines() if line[:4] == "Now:"
                ]
                return "probe", f"sees a change: {output.brief(seen[0] if seen else data['text'])}"
            case "task.started":
                return self._start(event, level)
            case "tool.called":
                arguments = data["arguments"] if isinstance(data["arguments"], dict) else {}
                written = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
                return "tool", output.brief(f"{data['name']}({written})")
            case "tool.returned":
                return "tool", f"  -> {output.brief(data['content'])}"
            case "task.retried" if data.get("lost"):
                return (
                    "sweep",
                    f"{self.workers[data['worker']]} has let its lease expire; the task is queued again",
                )
            case "task.retried" | "task.deferred":
                return level, f"will try again: {output.brief(data.get('reason'), 300)}"
            case "task.done":
                title = {"hour": "digest: ", "day": "report: "}.get(level, "")
                said = (
                    "has nothing to add" if data["quiet"] else f'{title}"{output.brief(data["output"], 400)}"'
                )
                return level, said
        return None

    def _start(self, event: Event, level: str) -> tuple[str, str] | None:
        worker, again = self.workers[event.data["worker"]], event.task in self._started
        self._started.add(event.task)
        if again:
            return level, f"{worker} resumes it from the journal"
        return (level, f"the agent wakes on {worker}, in a process of its own") if level == "minute" else None
