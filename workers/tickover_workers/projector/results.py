"""The projection that answers other services' Celery messages when their tasks end."""

from collections.abc import Iterable

from tickover_store.log.projections import Command, Projection
from tickover_store.model.errors import NotFound
from tickover_store.model.event import ENDINGS, Event
from tickover_store.model.task import FINISHED
from tickover_store.redis.store import Store
from tickover_store.tasks import celery_results
from tickover_store.tasks.records import load


def _apply(store: Store, batch: list[Event]) -> Iterable[Command]:
    ended = list({str(event.task): None for event in batch if event.type in ENDINGS})
    awaited = celery_results.awaited(store, ended)
    tasks = {task.id: task for task in load(store, awaited)}
    for task_id, message_ids in awaited.items():
        if task_id not in tasks:
            celery_results.fail(
                store, message_ids, NotFound(f"Task {task_id} expired before a projector could report it.")
            )
        elif tasks[task_id].state in FINISHED:
            celery_results.succeed(store, message_ids, tasks[task_id].model_dump(mode="json"))
        else:
            continue  # It was requeued, and its next ending will answer.
        celery_results.answered(store, task_id, message_ids)
    return []


RESULTS = Projection("results", _apply, rebuildable=False, types=ENDINGS)
