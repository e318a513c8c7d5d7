"""Tasks a second, and the time from submit to the model's request, with a process for every task.

The store is the embedded one, which syncs each write to disk. The model answers at once.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks import harness
from benchmarks.harness import InstantModel, report
from tickover.testing import System, wait_until
from tickover_store.tasks import lifecycle

CONFIG = """
[agents.bench]
instructions = "Answer in one word."
concurrency = 64
hour.enabled = false
day.enabled = false
"""


def drain(system: System, count: int, name: str) -> tuple[float, float]:
    """Tasks a second from the first submission to the last ending, and the worker's CPU for each in ms."""
    cpu = harness.cpu_seconds(system.worker.pid)
    ids = [system.submit("bench", f"Task {name}.{n}").id for n in range(count)]
    system.wait(ids[-1], timeout=600)
    ended = [system.wait(task_id) for task_id in ids]
    assert all(task.state == "done" and task.usage.calls == 1 for task in ended), "a task went wrong"
    seconds = (max(task.finished for task in ended if task.finished) - ended[0].created).total_seconds()
    return count / seconds, (harness.cpu_seconds(system.worker.pid) - cpu) / count * 1000


def latencies(system: System, model: InstantModel, count: int) -> list[float]:
    return harness.latencies(
        lambda text: lifecycle.submit(system.store, "bench", text).task, system.wait, model, count
    )


@contextmanager
def waiting_runs(system: System, model: InstantModel, runs: int, queued: int = 0) -> Iterator[float]:
    """Keep runs waiting for the model, with more queued. Yields the MB that each adds to the worker."""
    before, requests = harness.pss(system.worker.pid), model.count()
    model.hold()
    held = [system.submit("bench", f"Held {n}") for n in range(runs + queued)]
    wait_until(lambda: model.count() == requests + runs, "every run to reach the model")
    yield (harness.pss(system.worker.pid) - before) / runs / 1e6
    model.release()
    for task in held:
        system.wait(task)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--concurrency", type=int, default=16, help="the worker's slots")
    options = parser.parse_args()
    rounds, count, samples = (1, 60, 10) if options.quick else (3, 1000, 200)
    with (
        InstantModel() as model,
        System(CONFIG + harness.model_table(model), embedded=True, concurrency=options.concurrency) as system,
    ):
        drain(system, 20, "warm-up")
        rates, cpu = zip(*(drain(system, count, str(n)) for n in range(rounds)), strict=True)
        report("One-call tasks, submitted and drained", rates, "a second", at_least=40)
        report("CPU per task in the worker and beneath it", cpu, "ms")
        measured = latencies(system, model, samples)
        report("Submit to the model's request", measured, "ms", under=50)
        report("Submit to the model's request, 99th percentile", harness.percentile(measured, 99), "ms")
        held = min(options.concurrency, 64)
        with waiting_runs(system, model, held) as megabytes:
            report(f"Memory (PSS) per waiting run, at {held}", megabytes, "MB")


if __name__ == "__main__":
    main()
