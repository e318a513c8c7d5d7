"""Does Redis's memory level off under a steady load of tasks, signals and ticks?"""

import statistics
import time

from benchmarks.harness import InstantModel, model_table, parser, report
from tickover.testing import System
from tickover_store.admin.verify import verify
from tickover_store.agents import signals

RATE = 20
PERIODS = 18
FILE = """
[clock]
minute = "1s"
hour = "5s"
day = "20s"

[store]
keep = {keep}

[agents.ops]
instructions = "Work."
concurrency = 16
"""


def sample(system: System, seconds: int) -> list[float]:
    """Megabytes in use, after each task."""
    used, began = [], time.monotonic()
    for number in range(seconds * RATE):
        time.sleep(max(0, began + number / RATE - time.monotonic()))
        system.submit("ops", f"Order {number}. " + "Details. " * 100, key=f"order-{number}")
        if number % RATE == 0:
            signals.send(system.store, "ops", f"Signal {number}", key=f"signal-{number}")
        used.append(system.store.redis.info("memory")["used_memory"] / 1e6)
    return used


def main() -> None:
    keep = 1 if parser(__doc__).parse_args().quick else 10
    with (
        InstantModel() as model,
        System(FILE.format(keep=keep) + model_table(model), concurrency=16, embedded=True) as system,
    ):
        idle = system.store.redis.info("memory")["used_memory"] / 1e6
        used = sample(system, keep * PERIODS)
        checked = verify(system.store)
        archived = sum(file.stat().st_size for file in system.folder.rglob("*.jsonl.gz"))
    if not checked.ok:
        raise SystemExit(f"verify found problems: {checked.problems}")

    print(f"{len(used):,} tasks at {RATE} a second, kept for {keep} s; {checked.events:,} events")
    third = len(used) // 3
    middle, last = statistics.mean(used[third : 2 * third]), statistics.mean(used[2 * third :])
    report("Redis when idle", idle, "MB")
    report("Redis in the middle third of the run", middle, "MB")
    report("Redis in the last third", last, "MB")
    report("The last third against the middle", last / middle, "times", under=1.05)
    report("Growth between them, for each task", (last - middle) * 1e6 / third, "bytes")
    report("Archive, for each task", archived / len(used), "bytes")


if __name__ == "__main__":
    main()
