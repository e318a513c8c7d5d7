"""The time to build each level's context over 10,000 events and over 100,000.

This is the worst case: no digest has absorbed anything, so the whole past is waiting to be summed up. The
history is made by the store's real transitions, with this program in a worker's place.
"""

import random
import time
from contextlib import ExitStack

from benchmarks import harness
from benchmarks.harness import report
from tickover.testing import System
from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.agents import memory, signals
from tickover_store.model.outcomes import Done, Failed
from tickover_store.model.status import WorkerIdentity
from tickover_store.model.task import LEVELS, Lease, Level
from tickover_store.redis.store import Store
from tickover_store.tasks import leases, lifecycle, workers
from tickover_workers.node.context.prompt import preview

CONFIG = """
store.lease = "1h"

[agents.ops]
instructions = "Keep the shop online."
second.prompt = "Is it serious?"
"""
WORDS = [
    "disk",
    "cache",
    "queue",
    "deploy",
    "backup",
    "login",
    "payment",
    "slow",
    "full",
    "mended",
    "checked",
]


def fill(store: Store, events: int) -> None:
    rng = random.Random(0)

    def prose(words: int) -> str:
        return " ".join(rng.choices(WORDS, k=words))

    workers.heartbeat(store, WorkerIdentity(name="bench", host="here", pid=1, queue="default"), 1, [])
    for number in range(50):
        memory.remember(store, "ops", f"note-{number}", prose(15))
    while store.redis.xlen(store.keys.log) < events:
        signals.send(store, "ops", prose(12))
        lease = Lease(lifecycle.submit(store, "ops", prose(12)).task.id, "token")
        leases.claim(store, lease, "bench")
        failed = rng.random() < 0.05
        leases.finish(
            store, lease, Failed(code="crashed", message=prose(8)) if failed else Done(output=prose(25))
        )


def build(catalog: Catalog, store: Store, level: Level) -> tuple[float, int]:
    """Milliseconds, and tokens."""
    definitions, agent = catalog.definitions(), catalog.agent("ops")
    started = time.perf_counter()
    built = preview(store, definitions, "ops", agent, level)
    return (time.perf_counter() - started) * 1000, built.tokens


def main() -> None:
    quick = harness.parser(__doc__).parse_args().quick
    sizes, samples = ((5_000, 10_000), 5) if quick else ((10_000, 100_000), 50)
    with ExitStack() as stack:
        stores = [stack.enter_context(System(CONFIG, roles=[])).store for _ in sizes]
        for store, size in zip(stores, sizes, strict=True):
            fill(store, size)
        catalogs = [Catalog(store) for store in stores]
        for level in LEVELS:
            rounds = [
                [build(*pair, level) for pair in zip(catalogs, stores, strict=True)] for _ in range(samples)
            ]
            small, large = (
                report(f"{level}, {size:,} events, {built[0][1]:,} tokens", [ms for ms, _ in built], "ms")
                for size, built in zip(sizes, zip(*rounds, strict=True), strict=True)
            )
            report(f"{level}, the long history to the short", large / small, "times", under=2)


if __name__ == "__main__":
    main()
