"""What the demo does to the system, and what it waits to see."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from tickover import formatting
from tickover.demo import setting, shop
from tickover.demo.narration import Narrator, StoryLine
from tickover.demo.setting import AGENT
from tickover.operations import events, maintenance, monitoring, slots, tasks
from tickover.testing import System
from tickover_store.model.errors import Refused
from tickover_store.model.event import START, Event
from tickover_store.model.status import total_usage
from tickover_store.model.task import LEVELS, Level, Usage

_PATIENCE = 180
_QUIET_MINUTES = 3


class DemoSummary(BaseModel):
    """What the demo did and what it cost."""

    model: str
    scripted: bool
    story: list[StoryLine]
    slots: int
    absorbed: int
    usage: Usage
    resumed: bool
    restarts: int
    digest: str | None
    report: str | None
    events: int
    verified: bool


class StoryInterrupted(Exception):
    """Whoever was watching has left."""


class Story:
    """Stages the incident and the crash, and follows the log until the day's report."""

    def __init__(self, system: System, narrator: Narrator, model: setting.OwnModel | None) -> None:
        self.leaving = threading.Event()
        self._system = system
        self._store = system.store
        self._narrator = narrator
        self._model = model
        self._victim: str | None = None
        self._seen: list[Event] = []
        self._pids = {worker.name: worker.pid for worker in monitoring.live_workers(self._store)}
        narrator.workers = {
            name: f"worker {message}" for name, message in zip(self._pids, "AB", strict=False)
        }

    def tell(self, until: float) -> DemoSummary:
        """Every chapter, however long they take; then rest until `time.monotonic()` reaches `until`."""
        self._quiet()
        self._incident()
        self._summing_up()
        self._follow(lambda: time.monotonic() >= until, "the end", patience=float("inf"))
        return self._summary()

    def _quiet(self) -> None:
        self._narrator.heading("Nothing happens, and it costs nothing")
        self._follow(
            lambda: self._slots("minute")[1] >= _QUIET_MINUTES and len(self._lines(shop.LOOKS)) > 1,
            "the clock",
        )
        looks = self._lines(shop.LOOKS)
        seconds, minutes = self._slots("second")[1], self._slots("minute")[1]
        self._narrator.say("probe", f"has looked {len(looks)} times, without a model: {looks[-1]}")
        absorbed = f"{seconds} second slots and {minutes} minute slots absorbed"
        self._narrator.say("clock", f"{absorbed}, with {formatting.count(self._usage().calls, 'model call')}")

    def _incident(self) -> None:
        self._narrator.heading("An incident")
        self._system.write(str(shop.FAULT), setting.FAULT)
        self._narrator.say("you", "break the checkout service")
        self._follow(
            lambda: self._find("tool.returned", name="restart") or self._find("task.done"), "the agent"
        )
        if not self._find("tool.returned", name="restart"):
            self._narrator.say(
                "note", "this model did not restart the service; a larger one uses tools better"
            )
        self._follow(self._kill_a_busy_worker, "a task to interrupt")
        self._follow(self._resumed, "the other worker")

    def _kill_a_busy_worker(self) -> bool:
        running = {task.id for task in tasks.find(self._store, state="running")}
        for event in self._find("task.started"):
            if event.task in running:
                name = event.data["worker"]
                victim = next(each for each in self._system.processes if each.pid == self._pids[name])
                victim.kill()
                self._narrator.heading("A worker dies mid-task")
                self._narrator.say("you", f"kill -9 {self._narrator.workers[name]} (pid {victim.pid})")
                self._victim = event.task
                return True
        return bool(self._find("task.done", level="day"))  # a model this quick leaves no task to interrupt

    def _resumed(self) -> bool:
        return self._victim is None or any(event.task == self._victim for event in self._find("task.done"))

    def _summing_up(self) -> None:
        if self._victim and len(self._lines(shop.RESTARTS)) == 1:
            self._narrator.say("shop", "was restarted only once: a tool call in the journal is not repeated")

        def reported() -> bool:
            levels = [event.data["level"] for event in self._find("task.done")]
            return "hour" in levels and "day" in levels[levels.index("hour") :]

        self._follow(reported, "the digest and the report")

    def _summary(self) -> DemoSummary:
        counts = [self._slots(level) for level in LEVELS]
        check = maintenance.verify(self._store)
        said = {
            event.data["level"]: event.data.get("output") for event in self._find("task.done", quiet=False)
        }
        return DemoSummary(
            model=self._model.name if self._model else "scripted",
            scripted=self._model is None,
            story=self._narrator.lines,
            slots=sum(total for total, _ in counts),
            absorbed=sum(absorbed for _, absorbed in counts),
            usage=self._usage(),
            resumed=bool(self._find("task.retried", lost=True)),
            restarts=len(self._lines(shop.RESTARTS)),
            digest=said.get("hour"),
            report=said.get("day"),
            events=check.events,
            verified=check.ok,
        )

    def _follow(self, arrived: Callable[[], object], what: str, patience: float = _PATIENCE) -> None:
        """Narrate the log, an event at a time, until something has come about."""
        deadline = time.monotonic() + patience
        while not arrived():
            if self.leaving.is_set():
                raise StoryInterrupted
            if time.monotonic() > deadline:
                raise Refused(f"The demo waited {patience} s for {what}. The logs:\n{self._system.logs()}")
            last = self._seen[-1].id if self._seen else START
            for event in events.next_batch(self._store, last, 1, seconds=0.1):
                self._seen.append(event)
                self._narrator.tell(event)
                if event.type in ("task.failed", "model.down"):
                    raise Refused(f"The demo cannot go on. {event.data.get('error', event.data)['message']}")

    def _find(self, type: str, **data: object) -> list[Event]:
        return [event for event in self._seen if event.type == type and data.items() <= event.data.items()]

    def _slots(self, level: Level) -> tuple[int, int]:
        """How many there have been, and how many of them were absorbed."""
        rows = slots.past(self._store, AGENT, level)
        return sum(row.count for row in rows), sum(row.count for row in rows if row.outcome == "absorbed")

    def _usage(self) -> Usage:
        return total_usage(monitoring.usage(self._store))

    def _lines(self, name: Path) -> list[str]:
        log = self._system.folder / name
        return log.read_text().splitlines() if log.exists() else []
