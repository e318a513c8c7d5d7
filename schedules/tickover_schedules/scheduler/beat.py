"""Celery beat, with a scheduler that stamps each tick with its slot. Any number may run."""

import time
from collections.abc import Sequence
from functools import partial
from threading import Event
from typing import Any

import structlog
from celery.beat import Scheduler, Service

from tickover_schedules.scheduler.broker import TICK, create_app
from tickover_store.agents import ticks
from tickover_store.model.task import Level
from tickover_store.redis.loops import OutageLog, stop_on_signal
from tickover_store.redis.store import Store

_RESEND_MS = 1_500

log = structlog.get_logger()


class SlotScheduler(Scheduler):
    """Keeps no schedule of its own: the store has the periods, the time, and which slots are done."""

    def __init__(self, *arguments: Any, store: Store, stopping: Event, **options: Any) -> None:
        self._store = store
        self._stopping = stopping
        self._sent: dict[Level, tuple[int, int]] = {}
        self._outages = OutageLog(store, "beat")
        super().__init__(*arguments, **options)

    def setup_schedule(self) -> None:
        pass

    def tick(self, *_: Any, **__: Any) -> float:
        if self._stopping.wait(self._outages.try_step(self._send_what_is_due)):
            raise SystemExit
        return 0

    def _send_what_is_due(self) -> float:
        beat = ticks.beat(self._store)
        asked = time.monotonic()
        # Without a worker nothing is sent, so ticks do not pile up; the slots count as missed.
        due: Sequence[Level] = [
            level for level, clock in beat.levels.items() if clock.pending and beat.has_workers
        ]
        for level in due:
            slot = beat.levels[level].slot
            sent_slot, sent_at = self._sent.get(level, (0, 0))
            if slot != sent_slot or beat.now - sent_at >= _RESEND_MS:  # the first message may have been lost
                self.app.send_task(TICK, (level, slot), ignore_result=True)
                self._sent[level] = slot, beat.now
        if due:
            ticks.trim_queue(self._store)
        boundary = min(
            beat.now - beat.now % 1000 + 1000, *(clock.slot + clock.period for clock in beat.levels.values())
        )
        return max(0.0, (boundary - beat.now) / 1000 - (time.monotonic() - asked))


def run(store: Store) -> None:
    """Until SIGTERM or SIGINT."""
    stopping = stop_on_signal()
    app = create_app(store)
    scheduler: Any = partial(SlotScheduler, store=store, stopping=stopping)
    service = Service(app, scheduler_cls=scheduler)
    log.info("beat started", namespace=store.namespace)
    service.start()
