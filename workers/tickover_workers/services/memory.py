"""The worker's side of the `memory` tools."""

from tickover_store.agents import memory
from tickover_workers.attempts.run import Run
from tickover_workers.context.recall import Past
from tickover_workers.services import service


@service
def remember(run: Run, key: str, text: str) -> str:
    return run.persistently(memory.remember, run.store, run.task.agent, key, text, run.lease).key


@service
def forget(run: Run, key: str) -> bool:
    return run.persistently(memory.forget, run.store, run.task.agent, key, run.lease)


@service
def recall(run: Run, query: str, id: str) -> str:
    return run.persistently(_recall, run, query, id)


def _recall(run: Run, query: str, id: str) -> str:
    past = Past(run.store, run.task.agent, run.task.id, run.agent.timezone)
    if id:
        return past.open(id)
    return past.search(query) if query else past.open("memory")
