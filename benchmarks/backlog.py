"""The longest that one command or script holds Redis while an operator acts on a large backlog.

The figures are Redis's own, from SLOWLOG. No role runs: this plays the worker's part, so that the backlog
stays whole and nothing else competes for the cores.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import report
from tickover.operations import bulk as operating
from tickover.operations import definitions
from tickover.testing.redis_server import RedisServer
from tickover_schedules.definitions.namespace import Definitions
from tickover_store.admin import backup
from tickover_store.agents import ticks
from tickover_store.common.batches import batched
from tickover_store.model.outcomes import Waiting
from tickover_store.model.selection import TaskFilter
from tickover_store.model.status import WorkerIdentity
from tickover_store.model.task import Lease, new_id
from tickover_store.redis.store import Store
from tickover_store.tasks import budgets, bulk, leases, lifecycle, workers

TARGET_MS = 50


class Backlog:
    """One namespace, with a pretended worker."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.apply(calls=1)
        workers.heartbeat(store, WorkerIdentity(name="w", host="h", pid=1, queue="default"), 4, ())

    def apply(self, *, calls: int, agent: str = "ops") -> None:
        file = {
            "models": {"default": {"base_url": "http://127.0.0.1:9/v1", "name": "never-called"}},
            "agents": {agent: {"instructions": "Work.", "budget": {"calls": calls, "per": "month"}}},
            "store": {"lease": "1h"},
        }
        definitions.apply(self.store, Definitions.model_validate(file))

    def claims(self) -> Iterator[Lease]:
        while rung := self.store.redis.zrange(self.store.keys.rung, 0, -1):
            for lease in (Lease(task, new_id()) for task in rung):
                self.store.run("tasks/claim", **lease._asdict(), worker="w", page=1)
                yield lease

    def large_map(self, size: int) -> str:
        """A task that waits for its children, all of which wait for the budget."""
        parent = lifecycle.submit(self.store, "ops", "A map").task.id
        lease = next(self.claims())
        self._reserve(lease)
        for some in batched(range(size - 1), 200):
            leases.spawn(
                self.store, lease, [leases.ChildTask(step=str(n), agent="ops", input="Go") for n in some]
            )
        leases.finish(self.store, lease, Waiting(waiting_for="children", until="all"))
        for lease in self.claims():
            refusal = self._reserve(lease).refusal
            assert refusal
            leases.finish(self.store, lease, refusal)
        return parent

    def renew_budget(self) -> None:
        """As at the end of a period, when every waiting task's timer is due."""
        redis, timers = self.store.redis, self.store.keys.timers
        for some in batched([task for task, _ in redis.zscan_iter(timers, count=1_000)], 1_000):
            redis.zadd(timers, dict.fromkeys(some, 0))
        while redis.zcount(timers, 0, 0):
            workers.sweep(self.store)

    def release_held(self) -> None:
        ticks.run_now(self.store, "ops", "minute")
        bulk.finish(self.store)

    def _reserve(self, lease: Lease) -> budgets.ReserveReply:
        return budgets.reserve(
            self.store, lease, budgets.Reservation(id=new_id(), model="default", tokens=100)
        )


def longest_hold(store: Store, what: str, action: Callable[[], object]) -> None:
    store.redis.slowlog_reset()
    began = time.monotonic()
    action()
    took = time.monotonic() - began
    holds = [entry["duration"] / 1000 for entry in store.redis.slowlog_get(-1)]
    report(f"{what} ({took:.0f} s in all)", max(holds, default=0), "ms", under=TARGET_MS)


@contextmanager
def server() -> Iterator[tuple[str, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        redis = RedisServer(Path(folder)).start()
        try:
            with closing(Store(redis.url)) as store:
                store.redis.config_set("slowlog-log-slower-than", 2_000, "slowlog-max-len", 1_000_000)
            yield redis.url, Path(folder)
        finally:
            redis.kill()


def measure(size: int) -> None:
    with server() as (url, folder):
        store, file = Store(url), folder / "backup.gz"
        backlog, everything = Backlog(store), TaskFilter()
        parent = backlog.large_map(size)
        longest_hold(store, "Raise the budget by one call", lambda: backlog.apply(calls=2))
        longest_hold(store, "The budget renews", backlog.renew_budget)
        longest_hold(store, "Back up", lambda: backup.save(store, file))
        longest_hold(store, "Raise the budget for all", lambda: backlog.apply(calls=10 * size))
        longest_hold(store, "Cancel the map", lambda: lifecycle.cancel(store, parent))
        store.redis.flushall(asynchronous=True)
        longest_hold(store, "Restore", lambda: backup.restore(store, file))
        longest_hold(store, "Apply a file without their agent", lambda: backlog.apply(calls=1, agent="other"))
        backlog.apply(calls=1)
        longest_hold(store, "Requeue them all", lambda: definitions.recover(store))
        longest_hold(
            store, "Cancel them by filter", lambda: operating.summary(operating.cancel(store, everything))
        )
        store.redis.flushall(asynchronous=True)

        backlog = Backlog(store)
        for n in range(size - 1):
            lifecycle.submit(store, "ops", f"Task {n}", next_tick=True)
        longest_hold(store, "Release tasks held for a tick", backlog.release_held)


if __name__ == "__main__":
    measure(3_000 if harness.parser(__doc__).parse_args().quick else 100_000)
