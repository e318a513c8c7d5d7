"""What is measured of every system."""

import random
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.instant_model import Script
from benchmarks.peers.contender import CONCURRENCY, Contender
from benchmarks.peers.work import BRIEF, THOROUGH
from tickover.testing import wait_until

ONE_CALL = Script(turns=1, chunks=1)
REALISTIC = Script(turns=5, chunks=300)

_DRAIN_SECONDS = 600


@dataclass(frozen=True)
class Drain:
    """What a backlog of tasks took."""

    rate: float
    """Tasks a second."""
    cpu: dict[str, float]
    """Milliseconds a task in each role, from the first submission until all is stored and projected."""
    connections: float
    """Opened to the model, for each task."""


def drain(system: Contender, count: int, script: Script = ONE_CALL) -> Drain:
    """The backlog builds while the model holds its replies, and is timed from their release."""
    model, agent = system.model, BRIEF if script == ONE_CALL else THOROUGH
    requests, connections, cpu = model.count(), model.connections(), system.cpu_by_role()
    waiting = min(count, CONCURRENCY)  # these are started off the clock
    model.hold()
    handles = [system.submit(f"Task {n}. {script.text}", agent) for n in range(count)]
    wait_until(lambda: model.count() >= requests + waiting, f"{system.name} to fill its slots")
    system.settle()
    began = time.monotonic()
    model.release()
    requests += count * script.turns
    while model.count() < requests or not system.finished(handles):
        if time.monotonic() > began + _DRAIN_SECONDS:
            raise TimeoutError(f"{system.name} still owes {requests - model.count()} requests.")
        time.sleep(0.02)
    seconds = time.monotonic() - began
    system.settle()
    cpu = {role: (used - cpu[role]) / count * 1000 for role, used in system.cpu_by_role().items()}
    wrong = [result for handle in handles if (result := system.result(handle)) != script.answer]
    if wrong or model.count() != requests:
        raise RuntimeError(f"{system.name} lost, repeated or failed a task: {wrong[:3]}")
    return Drain((count - waiting) / seconds, cpu, (model.connections() - connections) / count)


def one_call(system: Contender, seconds: float) -> Drain:
    """A backlog that lasts about this long, judging by a short one. A longer one would burden a slow peer."""
    expected = drain(system, 5 * CONCURRENCY).rate
    return drain(system, CONCURRENCY + round(max(expected, 30) * seconds))


def realistic(system: Contender) -> Drain:
    """One task in each slot, after a short one in each."""
    drain(system, CONCURRENCY, Script(turns=2, chunks=20))
    return drain(system, CONCURRENCY, REALISTIC)


def latencies(system: Contender, count: int) -> list[float]:
    """Milliseconds from submit to the model's request, for one task at a time on an idle system."""
    submitted = {}
    for _ in range(count):
        time.sleep(random.uniform(0.05, 0.1))  # out of step with anything that polls
        mark = f"mark-{uuid.uuid4().hex}"
        submitted[mark] = time.time()
        handle = system.submit(f"Task {mark}")
        time.sleep(0.1)  # asking at once would compete with the task for a core
        system.result(handle)
    arrived = {arrival.mark: arrival.time for arrival in system.model.arrivals()}
    return [(arrived[mark] - at) * 1000 for mark, at in submitted.items()]


def idle_cpu(systems: Sequence[Contender], seconds: float) -> list[float]:
    """Percent of one core, store included. They idle side by side, and each is charged its own CPU time."""
    before = [system.cpu_seconds() for system in systems]
    time.sleep(seconds)
    after = [system.cpu_seconds() for system in systems]
    return [(end - start) / seconds * 100 for start, end in zip(before, after, strict=True)]
