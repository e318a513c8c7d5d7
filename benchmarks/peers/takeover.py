"""How soon a killed worker's task goes on in another worker."""

import random
import time

from benchmarks.harness import InstantModel
from benchmarks.peers import measures
from benchmarks.peers.contender import CONCURRENCY
from benchmarks.peers.with_tickover import Tickover
from tickover.testing import wait_until
from tickover_store.tasks import workers


def seconds(model: InstantModel, kills: int) -> list[float]:
    """For each kill, from SIGKILL until the model has the task's request again."""
    with Tickover(model) as tickover:
        tickover.system.start("worker")
        return [_kill(tickover) for _ in range(kills)]


def _kill(tickover: Tickover) -> float:
    model, system = tickover.model, tickover.system
    for process in system.processes:
        process.start()
    tickover.roles["worker"] = system.worker.pid
    measures.drain(tickover, 2 * CONCURRENCY)  # both workers have run tasks
    requests = model.count()
    model.hold()
    task = tickover.submit("Outlive your worker.")
    wait_until(lambda: model.count() == requests + 1, "the first request")
    time.sleep(random.random())  # out of step with the heartbeat
    holder = system.events("task.started", task=task)[-1].data["worker"]
    pid = next(worker.pid for worker in workers.live(system.store) if worker.name == holder)
    victim = next(process for process in system.processes if process.pid == pid)
    killed = time.time()
    victim.kill()
    wait_until(lambda: model.count() == requests + 2, "the request from the other worker")
    model.release()
    if (result := tickover.result(task)) != "OK":
        raise RuntimeError(f"The task did not survive its worker: {result}")
    return model.arrivals()[-1].time - killed
