"""Answers to other services' Celery messages, written as Celery's Redis result backend reads them."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime

from tickover_store.errors import NotFound, TickoverError
from tickover_store.event import ENDINGS, Event
from tickover_store.intake import on_broker
from tickover_store.keys import celery_result
from tickover_store.projections import Command, Projection
from tickover_store.records import load, pairs, to_task
from tickover_store.store import Store
from tickover_store.task import FINISHED

_KEPT_SECONDS = 86_400  # as Celery keeps its own


def promise(store: Store, message_id: str, task_id: str) -> None:
    """Answer the message with the task, now if that has finished and otherwise when it does."""
    if finished := store.run("awaited", task=task_id, add=message_id):
        succeed(store, [message_id], to_task(pairs(finished)).model_dump(mode="json"))


def succeed(store: Store, message_ids: Iterable[str], result: object) -> None:
    _write(store, message_ids, "SUCCESS", result)


def fail(store: Store, message_ids: Iterable[str], error: TickoverError) -> None:
    """The sender gets our class if it has imported `tickover`, and otherwise one of the same name."""
    raised = {"exc_type": type(error).__name__, "exc_module": "tickover", "exc_message": [str(error)]}
    _write(store, message_ids, "FAILURE", raised)


def _write(store: Store, message_ids: Iterable[str], status: str, result: object) -> None:
    meta = {"status": status, "result": result, "traceback": None, "children": []}
    meta["date_done"] = datetime.now(UTC).isoformat()
    results = {celery_result(each): json.dumps(meta | {"task_id": each}) for each in message_ids}
    with on_broker(store):
        store.run_on_broker("send_results", results=results, seconds=_KEPT_SECONDS)


def _apply(store: Store, batch: list[Event]) -> Iterable[Command]:
    ended = list({event.task: None for event in batch if event.type in ENDINGS})
    with store.reaching():
        stored = store.redis.hmget(store.keys.awaited, ended) if ended else []
    awaited = {str(task_id): list(json.loads(ids)) for task_id, ids in zip(ended, stored, strict=True) if ids}
    tasks = {task.id: task for task in load(store, awaited)}
    for task_id, message_ids in awaited.items():
        if task_id not in tasks:
            fail(store, message_ids, NotFound(f"Task {task_id} expired before a projector could report it."))
        elif tasks[task_id].state in FINISHED:
            succeed(store, message_ids, tasks[task_id].model_dump(mode="json"))
        else:
            continue  # It was requeued, and its next ending will answer.
        store.run("awaited", task=task_id, remove=message_ids)
    return []


RESULTS = Projection("results", _apply, rebuildable=False)
