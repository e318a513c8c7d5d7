"""What an executor works with while it holds a task."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.model.entries import Entry
from tickover_store.model.errors import StoreUnavailable
from tickover_store.model.outcomes import Outcome
from tickover_store.model.task import State
from tickover_store.redis.store import Store
from tickover_store.tasks import budgets, inbox, journal, leases
from tickover_store.tasks.budgets import Reservation
from tickover_store.tasks.leases import TaskClaim
from tickover_workers import services
from tickover_workers.attempts.site import Site
from tickover_workers.isolation import Ending, Stop, Stopped

_Result = TypeVar("_Result")


class Interrupted(Exception):
    """The worker is stopping, or has lost the lease. Executors let this pass."""


class Run:
    """One attempt. It is used by one thread."""

    def __init__(self, store: Store, catalog: Catalog, site: Site, claim: TaskClaim, stop: Stop) -> None:
        self.store = store
        self.catalog = catalog
        self.lease = claim.lease
        self.task = claim.task
        self.spec = claim.spec
        self.window = claim.window
        self.turns = claim.turns
        self.requeues = claim.requeues
        self.round = claim.round
        self.journal = list(claim.journal)
        self.inbox = list(claim.inbox)
        self._origin = claim.origin
        self._site = site
        self._stop = stop
        self._written = len(claim.journal)
        self._applied = self.persistently(catalog.current, claim.version)
        self.definitions = self._applied.definitions

    @property
    def agent(self) -> Agent:
        return self._applied.agent(self.task.agent, self._origin)

    @property
    def folder(self) -> Path:
        """Where the operator's modules are, and where relative paths start."""
        return self._site.folder(self._applied)

    def hold(self, *entries: Entry) -> None:
        """Journal these with the next write, to save a wait for the disk. Do nothing lasting meanwhile."""
        self.journal.extend(entries)

    def record(self, *entries: Entry) -> None:
        self.hold(*entries)
        self._wrote(self.persistently(journal.append, self.store, self.lease, *self._unwritten()))

    def reserve(self, call: Reservation, *entries: Entry) -> Outcome | None:
        """Journal the entries and ask leave for a model call. Returns how to end if it is not given."""
        self.hold(*entries)
        verdict = self.persistently(budgets.reserve, self.store, self.lease, call, *self._unwritten())
        self._wrote(verdict.inbox_length)
        return verdict.refusal

    def finish(self, outcome: Outcome) -> State:
        return self.persistently(leases.finish, self.store, self.lease, outcome, *self._unwritten())

    def persistently(self, call: Callable[..., _Result], /, *arguments: object, **named: object) -> _Result:
        """Repeat a store call through an outage. It must be one that is safe to repeat."""
        while True:
            try:
                return call(*arguments, **named)
            except StoreUnavailable:
                if self._stop.is_set():
                    raise Interrupted from None
                time.sleep(0.2)

    def isolated(
        self,
        entry: str,
        payload: object,
        *,
        env: Mapping[str, str] | None = None,
        secrets: Iterable[str] = (),
        timeout: float | None = None,
        memory_limit: int | None = None,
    ) -> Ending:
        """Call `entry(payload, host)` in a process of its own. It never returns Stopped, but raises."""
        ending = self._site.fork_server(self._applied).run(
            entry,
            payload,
            env=env,
            secrets=secrets,
            timeout=timeout,
            memory_limit=memory_limit,
            serve=partial(services.serve, self),
            stop=self._stop,
        )
        if isinstance(ending, Stopped):
            raise Interrupted
        return ending

    def _unwritten(self) -> tuple[int, list[Entry]]:
        return self._written, self.journal[self._written :]

    def _wrote(self, inbox_length: int) -> None:
        self._written = len(self.journal)
        if inbox_length > len(self.inbox):
            self.inbox = self.persistently(inbox.read, self.store, self.task.id)
