"""Answers to other services' Celery messages, written as Celery's Redis result backend reads them."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime

from tickover_store.model.errors import TickoverError
from tickover_store.redis.keys import celery_result
from tickover_store.redis.scripts import pairs
from tickover_store.redis.store import Store
from tickover_store.tasks.intake import on_broker
from tickover_store.tasks.records import to_task

_KEPT_SECONDS = 86_400  # as Celery keeps its own


def promise(store: Store, message_id: str, task_id: str) -> None:
    """Answer the message with the task, now if that has finished and otherwise when it does."""
    if finished := store.run("tasks/awaited", task=task_id, add=message_id):
        succeed(store, [message_id], to_task(pairs(finished)).model_dump(mode="json"))


def awaited(store: Store, task_ids: list[str]) -> dict[str, list[str]]:
    """The ids of the messages that await each of these tasks, for those that have any."""
    with store.reaching():
        stored = store.redis.hmget(store.keys.awaited, task_ids) if task_ids else []
    return {task_id: list(json.loads(ids)) for task_id, ids in zip(task_ids, stored, strict=True) if ids}


def answered(store: Store, task_id: str, message_ids: list[str]) -> None:
    store.run("tasks/awaited", task=task_id, remove=message_ids)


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
        store.run_on_broker("tasks/send_results", results=results, seconds=_KEPT_SECONDS)
