"""Tickover under strain: lateness and memory with every slot busy, a long backlog, and a command.

Model calls go over TLS.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

from benchmarks import harness, startup
from benchmarks.harness import InstantModel, report
from benchmarks.peers.with_tickover import Tickover
from benchmarks.throughput import waiting_runs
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
    with Tickover(model, concurrency=runs) as system, waiting_runs(system, runs, queued=runs) as megabytes:
        late = lateness(system, seconds)
    report(f"Memory (PSS) per waiting run with TLS, at {runs}", megabytes, "MB", under=10)
    report("Lateness of one-second ticks, slots busy, median", late, "ms")
    report("Lateness of one-second ticks, 99th percentile", harness.percentile(late, 99), "ms", under=100)


def backlog(stack: ExitStack, size: int) -> Tickover:
    """A system whose worker is stopped, with this many tasks waiting."""
    system = stack.enter_context(Tickover(stack.enter_context(InstantModel(tls=True))))
    system.system.worker.stop()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda n: system.submit(f"Task {n}"), range(size)))
    system.settle()
    return system


def cost_per_task(sizes: tuple[int, int], seconds: float) -> None:
    """CPU in every role and in Redis. The two drain side by side, so that they share the machine's noise."""
    with ExitStack() as stack:
        systems = [backlog(stack, size) for size in sizes]
        for system in systems:
            system.roles["worker"] = system.system.worker.start().pid
        wait_until(lambda: all(each.model.count() for each in systems), "both to be draining")
        readings = []
        for _ in range(4):
            time.sleep(seconds)
            readings.append([(each.cpu_seconds(), each.model.count()) for each in systems])
    short, long = (
        report(
            f"CPU per task with a backlog of {size:,}",
            [(end[0] - start[0]) / (end[1] - start[1]) * 1000 for start, end in pairwise(own)],
            "ms",
        )
        for size, own in zip(sizes, zip(*readings, strict=True), strict=True)
    )
    report("The second as a multiple of the first", long / short, under=1.2)


def main() -> None:
    quick = harness.parser(__doc__).parse_args().quick
    with InstantModel(tls=True) as model:
        saturated(model, *((20, 4) if quick else (200, 100)))
    cost_per_task(*(((3_000, 6_000), 2) if quick else ((10_000, 100_000), 4)))
    startup.measure(quick)


if __name__ == "__main__":
    main()
