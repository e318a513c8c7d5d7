"""The worker role: a Celery worker that dispatches ticks and runs tasks, with its heartbeat and sweep."""

import os
import signal
import socket
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import structlog
from celery.exceptions import CPendingDeprecationWarning
from celery.worker import WorkController, state
from kombu import Queue

from tickover_schedules.scheduler.broker import TICK, create_app
from tickover_schedules.scheduler.catalog import Catalog
from tickover_schedules.scheduler.dispatch import dispatch
from tickover_store.model.errors import StoreLost, StoreUnavailable, TickoverError
from tickover_store.model.status import WorkerIdentity
from tickover_store.model.task import Level
from tickover_store.redis.keys import doorbell_queue, tick_queue
from tickover_store.redis.loops import start_loop
from tickover_store.redis.store import Store
from tickover_store.tasks import doorbells, workers
from tickover_workers import companions, revoking
from tickover_workers.attempts.holder import Holder, RunFailed
from tickover_workers.attempts.site import Site
from tickover_workers.consumer import ECHO, Hearing, WorkerConsumer

_TICK_THREADS = 8
"""Threads beyond the task slots, so that a tick never waits behind a model call."""
_HAND_BACK_SECONDS = 5.0

log = structlog.get_logger()


class Worker:
    def __init__(self, store: Store, folder: Path, concurrency: int, queue: str) -> None:
        host = socket.gethostname()
        name = f"{queue}-{os.urandom(3).hex()}@{host}"
        self._identity = WorkerIdentity(name=name, host=host, pid=os.getpid(), queue=queue)
        self._store = store
        self._concurrency = concurrency
        self._catalog = Catalog(store)
        self._site = Site(store, folder)
        self._holder = Holder(store, self._catalog, self._site, self._identity, concurrency)
        self._app = create_app(store)
        self._doorbells = doorbell_queue(store.namespace, name)
        self._hearing = Hearing(self._app, self._doorbells)
        self._companions = companions.Companions(store, self._catalog, self._site, queue)
        self._interval = 1.0
        self._grace = 0.0
        self._signals = 0
        self._stopped = threading.Event()
        self._started = False

    def run(self) -> None:
        self._register_tasks()
        revoking.install(self._store)
        self._app.set_current()
        self._app.set_default()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)
        controller = WorkController(
            app=self._app,
            hostname=self._identity.name,
            pool_cls="threads",
            concurrency=self._concurrency + _TICK_THREADS,
            consumer_cls=WorkerConsumer,
            ready_callback=self._on_ready,
            without_mingle=True,
            without_gossip=True,
        )
        try:
            controller.start()
        finally:
            self._shut_down()
        if controller.exitcode:
            raise SystemExit(controller.exitcode)

    def _register_tasks(self) -> None:
        app = self._app
        app.conf.task_queues = [Queue(name) for name in (tick_queue(self._store.namespace), self._doorbells)]

        @app.task(name=doorbells.RUN, throws=(RunFailed,), shared=False)
        def run(task: str) -> str:
            self._hearing.heard()
            return self._holder.attempt(task)

        @app.task(name=TICK, send_events=False, shared=False)
        def tick(level: Level, slot: int) -> None:
            self._hearing.heard()
            if level == "second":
                self._companions.poke()
            with suppress(StoreUnavailable, StoreLost):  # the beat sends it again
                dispatch(self._store, self._catalog, level, slot)

        @app.task(name=ECHO, send_events=False, shared=False)
        def echo() -> None:
            self._hearing.heard()

    def _on_ready(self, consumer: Any) -> None:
        if self._started:
            return
        self._started = True
        self._loop("heartbeat", self._heartbeat)
        self._loop("sweep", self._sweep)
        self._loop("broker check", partial(self._hearing.check, consumer))
        self._companions.start()
        log.info("worker started", worker=self._identity.name, concurrency=self._concurrency)

    def _loop(self, name: str, step: Callable[[], float | None]) -> None:
        start_loop(self._store, name, step, self._stopped)

    def _heartbeat(self) -> float:
        pulse = self._holder.heartbeat()
        applied = self._catalog.current(pulse.version)
        self._site.fork_server(applied)  # warm before the first task needs it
        self._grace = applied.definitions.store.grace
        self._interval = min(1.0, pulse.lease / 6)
        return self._interval

    def _sweep(self) -> float:
        self._holder.timer_set.clear()
        soonest = workers.sweep(self._store)
        self._companions.poke()
        self._holder.timer_set.wait(self._interval if soonest is None else min(soonest, self._interval))
        return 0.02

    def _on_signal(self, *_: object) -> None:
        self._signals += 1
        if self._signals == 1:
            threading.Thread(target=self._wind_down, name="wind down", daemon=True).start()

    def _wind_down(self) -> None:
        """Let tasks finish for the grace period, or until a second signal."""
        log.info("worker stopping", grace=self._grace)
        self._holder.drain()
        deadline = time.monotonic() + self._grace
        while not self._holder.wait_until_idle(0.1) and self._signals == 1 and time.monotonic() < deadline:
            pass
        self._holder.hand_back()
        state.should_stop = 0  # type: ignore[assignment]  # Celery's exit status
        with suppress(Exception):  # wakes Celery's loop, which otherwise looks within two seconds
            self._app.send_task(ECHO, queue=self._doorbells, ignore_result=True)

    def _shut_down(self) -> None:
        self._holder.drain()
        self._holder.hand_back()
        self._holder.wait_until_idle(_HAND_BACK_SECONDS)
        self._stopped.set()
        self._companions.stop()
        self._site.close()
        with suppress(TickoverError):
            workers.deregister(self._store, self._identity.name)
        log.info("worker stopped", worker=self._identity.name)


def run(store: Store, *, folder: Path, concurrency: int, queue: str) -> None:
    """Until SIGTERM or SIGINT."""
    Worker(store, folder, concurrency, queue).run()
