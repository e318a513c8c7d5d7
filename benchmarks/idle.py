"""What idle agents cost: one of them against 10,000, with every level on.

The two systems run side by side, so that they share the machine's noise. The clock is shortened so that all
four levels tick many times.
"""

import time
from contextlib import ExitStack

from benchmarks import harness
from benchmarks.harness import InstantModel, report
from tickover.testing import System
from tickover_schedules.scheduler import registration

CONFIG = """
clock = { second = "1s", minute = "2s", hour = "4s", day = "8s" }

[agents.first]
instructions = "Look after ${customer}."
"""


def used(system: System) -> tuple[float, int, int]:
    """CPU seconds of every role and Redis, Redis commands with those inside scripts, and events."""
    roles = (system.beat, system.worker, system.projector, system.redis)
    commands = system.store.redis.info("stats")["total_commands_processed"]
    events = system.store.redis.xlen(system.store.keys.log)
    return harness.cpu_seconds(*(role.pid for role in roles)), commands, events


def main() -> None:
    quick = harness.parser(__doc__).parse_args().quick
    many, settle, seconds = (500, 4, 8) if quick else (10_000, 20, 120)
    with InstantModel() as model, ExitStack() as stack:
        one, crowd = (stack.enter_context(System(CONFIG + harness.model_table(model))) for _ in range(2))
        registration.add(crowd.store, [f"agent-{n}" for n in range(1, many)], "first", {"customer": "a shop"})
        time.sleep(settle)
        before = [used(system) for system in (one, crowd)]
        time.sleep(seconds)
        after = [used(system) for system in (one, crowd)]
        cpu, commands, events = (
            [end[n] - start[n] for start, end in zip(before, after, strict=True)] for n in range(3)
        )
        for index, who in enumerate(("1 idle agent", f"{many:,} idle agents")):
            report(f"{who}: CPU of all roles and Redis", cpu[index] / seconds * 100, "% of a core")
            report(f"{who}: Redis commands", commands[index] / seconds, "a second")
        report("CPU, many to one", cpu[1] / cpu[0], "times", under=1.2)
        report("Redis commands, many to one", commands[1] / commands[0], "times", under=1.2)
        report("Model calls", model.count(), under=1)
        report("Events logged", sum(events), under=1)
        extra = (
            crowd.store.redis.info("memory")["used_memory"] - one.store.redis.info("memory")["used_memory"]
        )
        report("Redis memory for each added agent", extra / (many - 1), "bytes")


if __name__ == "__main__":
    main()
