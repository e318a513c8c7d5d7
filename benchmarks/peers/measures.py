"""What is measured of every system."""

import time
from collections.abc import Sequence

from benchmarks import harness
from benchmarks.peers.contender import Contender


def drain(system: Contender, count: int) -> float:
    """Tasks a second. The backlog builds while the model holds its replies, and is timed from then."""
    model, before = system.model, system.model.count()
    model.hold()
    handles = [system.submit(f"Task {n}") for n in range(count)]
    time.sleep(1)
    waiting = model.count() - before  # these were started off the clock
    began = time.monotonic()
    model.release()
    while model.count() < before + count or not system.finished(handles):
        time.sleep(0.02)
    seconds = time.monotonic() - began
    wrong = [result for handle in handles if (result := system.result(handle)) != "OK"]
    if wrong or model.count() != before + count:
        raise RuntimeError(f"{system.name} lost, repeated or failed a task: {wrong[:3]}")
    return (count - waiting) / seconds


def latencies(system: Contender, count: int) -> list[float]:
    """Milliseconds from submit to the model's request, for one task at a time."""
    return harness.latencies(system.submit, system.result, system.model, count)


def idle_cpu(systems: Sequence[Contender], seconds: float) -> list[float]:
    """Percent of one core, store included. They idle side by side, and each is charged its own CPU time."""
    before = [harness.cpu_seconds(*system.pids) for system in systems]
    time.sleep(seconds)
    after = [harness.cpu_seconds(*system.pids) for system in systems]
    return [(end - start) / seconds * 100 for start, end in zip(before, after, strict=True)]
