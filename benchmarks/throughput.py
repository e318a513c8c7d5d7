"""Tasks a second with their submission, the time from submit to the model's request, and a waiting run.

The store is the embedded one, which syncs each write to disk. The model answers at once, over TLS.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks import harness
from benchmarks.harness import InstantModel, report
from benchmarks.peers import measures
from benchmarks.peers.with_tickover import Tickover
from tickover.testing import wait_until


def submit_and_drain(tickover: Tickover, count: int) -> tuple[float, float]:
    """Tasks a second from the first submission to the last ending, and the worker's CPU for each in ms."""
    system = tickover.system
    cpu = harness.cpu_seconds(system.worker.pid)
    ids = [tickover.submit(f"Task {n}") for n in range(count)]
    system.wait(ids[-1], timeout=600)
    ended = [system.wait(task_id) for task_id in ids]
    assert all(task.state == "done" and task.usage.calls == 1 for task in ended), "a task went wrong"
    seconds = (max(task.finished for task in ended if task.finished) - ended[0].created).total_seconds()
    return count / seconds, (harness.cpu_seconds(system.worker.pid) - cpu) / count * 1000


@contextmanager
def waiting_runs(tickover: Tickover, runs: int, queued: int = 0) -> Iterator[float]:
    """Keep runs waiting for the model, with more queued. Yields the MB that each adds to the worker.

    The worker must be new: the processes that it keeps from earlier tasks would hide what a run costs.
    """
    model, worker = tickover.model, tickover.system.worker
    requests = model.count()
    model.hold()
    held = [tickover.submit("The first, which waits for the fork server to warm up")]
    wait_until(lambda: model.count() == requests + 1, "the first run to reach the model")
    before = harness.pss(worker.pid)
    held += [tickover.submit(f"Held {n}") for n in range(runs + queued - 1)]
    wait_until(lambda: model.count() == requests + runs, "every run to reach the model")
    yield (harness.pss(worker.pid) - before) / (runs - 1) / 1e6
    model.release()
    for task in held:
        tickover.result(task)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--concurrency", type=int, default=16, help="the worker's slots")
    options = parser.parse_args()
    rounds, count, samples = (1, 60, 10) if options.quick else (3, 2000, 200)
    with InstantModel(tls=True) as model, Tickover(model, concurrency=options.concurrency) as tickover:
        if options.concurrency > 1:
            with waiting_runs(tickover, options.concurrency) as megabytes:
                report(f"Memory (PSS) per waiting run with TLS, at {options.concurrency}", megabytes, "MB")
        submit_and_drain(tickover, 20)
        rates, cpu = zip(*(submit_and_drain(tickover, count) for _ in range(rounds)), strict=True)
        report("One-call tasks, submitted and drained", rates, "a second", at_least=40)
        report("CPU per task in the worker and beneath it", cpu, "ms")
        measured = measures.latencies(tickover, samples)
        report("Submit to the model's request", measured, "ms", under=50)
        report("Submit to the model's request, 99th percentile", harness.percentile(measured, 99), "ms")


if __name__ == "__main__":
    main()
