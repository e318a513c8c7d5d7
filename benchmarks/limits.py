"""Tickover under strain: lateness and memory with every slot busy, a long backlog, and a command."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import harness, startup
from benchmarks.harness import InstantModel, report
from benchmarks.peers.with_tickover import Tickover
from tickover.testing import wait_until


def lateness(system: Tickover, seconds: int) -> list[float]:
    """For each one-second slot, the milliseconds from its start to its dispatch, on Redis's clock."""
    seen: dict[str, float] = {}
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        slot, late = system.store.redis.hmget(system.store.keys.meta, "mark:second", "late:second")
        seen.setdefault(slot, float(late))
        time.sleep(0.25)
    slots = sorted(map(float, seen))
    missed = round((slots[-1] - slots[0]) / 1000) + 1 - len(slots)
    return [*seen.values(), *[float("inf")] * missed]


def saturated(model: InstantModel, runs: int, seconds: int) -> None:
    with Tickover(model, concurrency=runs) as system:
        system.result(system.submit("Warm up."))
        before, requests = harness.pss(system.system.worker.pid), model.count()
        model.hold()
        handles = [system.submit(f"Held {n}") for n in range(runs * 2)]
        wait_until(lambda: model.count() == requests + runs, "every slot to fill")
        added = harness.pss(system.system.worker.pid) - before
        late = lateness(system, seconds)
        model.release()
        system.result(handles[-1])
    report(f"Memory (PSS) per waiting run, at {runs}", added / runs / 1e6, "MB", under=10)
    report("Lateness of one-second ticks, slots busy, median", late, "ms")
    report("Lateness of one-second ticks, 99th percentile", harness.percentile(late, 99), "ms", under=100)


def cost_per_task(model: InstantModel, backlog: int, tasks: int) -> list[float]:
    """CPU milliseconds in every role and in Redis, for three runs of `tasks` from the head of a backlog."""
    with Tickover(model) as system:
        system.system.worker.stop()
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda n: system.submit(f"Task {n}"), range(backlog)))
        wait_until(
            lambda: not any(each["lag"] for each in system.system.cli("status", status=None)["projections"])
        )
        pids = [*system.pids, system.system.worker.start().pid]
        costs = []
        for _ in range(4):
            cpu, count = harness.cpu_seconds(*pids), model.count()
            while model.count() < count + tasks:
                time.sleep(0.1)
            costs.append((harness.cpu_seconds(*pids) - cpu) / (model.count() - count) * 1000)
    return costs[1:]  # the first includes the worker's start


def measure(quick: bool) -> None:
    with InstantModel() as model:
        saturated(model, *((20, 4) if quick else (200, 100)))
        short, long = (
            report(
                f"CPU per task with a backlog of {size:,}",
                cost_per_task(model, size, 40 if quick else 400),
                "ms",
            )
            for size in ((300, 1_000) if quick else (10_000, 100_000))
        )
        report("The second as a multiple of the first", long / short, under=1.2)
    startup.measure(quick)


if __name__ == "__main__":
    measure(harness.parser(__doc__).parse_args().quick)
