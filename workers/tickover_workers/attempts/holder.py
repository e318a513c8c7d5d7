"""The tasks that one worker holds: claiming them, renewing their leases and handing them back."""

import threading
import time
from contextlib import suppress

import structlog

from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.model.errors import LeaseLost, StoreLost, StoreUnavailable
from tickover_store.model.outcomes import Failed
from tickover_store.model.status import WorkerIdentity
from tickover_store.model.task import Lease, new_id
from tickover_store.redis.store import Store
from tickover_store.tasks import leases, workers
from tickover_store.tasks.workers import HeartbeatReply
from tickover_workers.attempts import executors
from tickover_workers.attempts.run import Interrupted, Run
from tickover_workers.attempts.site import Site
from tickover_workers.isolation import Stop

_CLAIM_SECONDS = 10.0

log = structlog.get_logger()


class RunFailed(Exception):
    """Makes Celery, and so Flower, show the run as a failure. It carries the error's code and no text."""


class Holder:
    def __init__(
        self, store: Store, catalog: Catalog, site: Site, identity: WorkerIdentity, slots: int
    ) -> None:
        self._store = store
        self._catalog = catalog
        self._site = site
        self._identity = identity
        self._slots = slots
        self._held: dict[Lease, Stop] = {}
        self._claiming = 0
        self._changed = threading.Condition()
        self.timer_set = threading.Event()
        """Tells the sweep to look sooner than it had planned."""

    def attempt(self, task_id: str) -> str:
        """Answer a doorbell. Returns the state that the task was left in."""
        lease, stop = Lease(task_id, new_id()), Stop()
        with self._changed:
            if not self._slots:
                return "handed back"
            self._claiming += 1
        try:
            claim = self._claim(lease, stop)
            if claim is None:
                return "taken elsewhere"
            task = claim.task
            with structlog.contextvars.bound_contextvars(task=task.id, agent=task.agent, tick=task.level):
                return self._run(Run(self._store, self._catalog, self._site, claim, stop))
        except (LeaseLost, StoreLost, Interrupted):
            log.info("attempt stopped: cancelled, or its lease was lost", task=task_id)
            raise RunFailed("cancelled or taken over") from None
        finally:
            with self._changed:
                self._held.pop(lease, None)
                self._changed.notify_all()

    def heartbeat(self) -> HeartbeatReply:
        with self._changed:
            held = dict(self._held)
        pulse = workers.heartbeat(self._store, self._identity, self._slots, held)
        for lease, stop in held.items():
            if lease.token in pulse.lost:
                stop.set()
        return pulse

    def drain(self) -> None:
        """Take no more tasks."""
        with self._changed:
            self._slots = 0
        with suppress(StoreUnavailable, StoreLost):
            self.heartbeat()

    def wait_until_idle(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._held and not self._claiming, seconds)

    def hand_back(self) -> None:
        with self._changed:
            stops = list(self._held.values())
        for stop in stops:
            stop.set()

    def _claim(self, lease: Lease, stop: Stop) -> leases.TaskClaim | None:
        # A claim whose reply was lost may have succeeded, and the same token gets it again.
        claim, deadline = None, time.monotonic() + _CLAIM_SECONDS
        try:
            while self._slots and time.monotonic() < deadline:
                try:
                    claim = leases.claim(self._store, lease, self._identity.name)
                    break
                except StoreUnavailable:
                    time.sleep(0.2)
        finally:
            with self._changed:
                self._claiming -= 1
                if claim:
                    self._held[lease] = stop
        return claim

    def _run(self, run: Run) -> str:
        began = time.monotonic()
        outcome = executors.execute(run)
        state = run.finish(outcome)
        if state in ("scheduled", "waiting"):
            self.timer_set.set()
        seconds = round(time.monotonic() - began, 3)
        if isinstance(outcome, Failed):
            log.warning(
                "attempt failed", state=state, seconds=seconds, code=outcome.code, error=outcome.message
            )
            raise RunFailed(outcome.code)
        log.info("attempt ended", state=state, seconds=seconds)
        return state
