"""What is measured of every system."""

import time
import uuid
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
    submitted = {}
    for n in range(count):
        time.sleep(0.1 + n % 10 * 0.005)  # out of step with anything that polls
        mark = f"mark-{uuid.uuid4().hex}"
        submitted[mark] = time.time()
        handle = system.submit(f"Task {mark}")
        time.sleep(0.1)  # asking at once would compete with the task for a core
        system.result(handle)
    arrived = {arrival.mark: arrival.time for arrival in system.model.arrivals()}
    return [(arrived[mark] - at) * 1000 for mark, at in submitted.items()]


def idle_cpu(systems: Sequence[Contender], seconds: float) -> list[float]:
    """Percent of one core, store included. They idle side by side, and each is charged its own CPU time."""
    before = [harness.cpu_seconds(*system.pids) for system in systems]
    time.sleep(seconds)
    after = [harness.cpu_seconds(*system.pids) for system in systems]
    return [(end - start) / seconds * 100 for start, end in zip(before, after, strict=True)]
