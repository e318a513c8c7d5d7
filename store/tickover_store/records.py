"""Turns a task's hash into a Task."""

import json
from collections.abc import Iterable

from tickover_store.store import Store
from tickover_store.task import NANO, Task
from tickover_store.times import to_time

Record = dict[str, str]

_PLAIN = (
    "id",
    "agent",
    "kind",
    "level",
    "parent",
    "key",
    "state",
    "waiting_for",
    "attempts",
    "priority",
    "step",
    "reason",
)
_JSON = ("input", "output", "error", "request")
_TIMES = ("slot", "created", "started", "finished", "due")
_COUNTS = ("calls", "input_tokens", "output_tokens")
_FIELDS = (*_PLAIN, *_JSON, *_TIMES, *_COUNTS, "nano_usd")


def pairs(flat: list[str]) -> Record:
    """A hash as a script returns it."""
    return dict(zip(flat[::2], flat[1::2], strict=True))


def to_task(record: Record) -> Task:
    usage = {name: record.get(name, 0) for name in _COUNTS}
    return Task.model_validate(
        {
            **{name: record[name] for name in _PLAIN if name in record},
            **{name: json.loads(record[name]) for name in _JSON if name in record},
            **{name: to_time(record[name]) for name in _TIMES if name in record},
            "usage": {**usage, "usd": int(record.get("nano_usd", 0)) / NANO},
        }
    )


def load(store: Store, ids: Iterable[str]) -> list[Task]:
    """The tasks that still exist, in the order asked for."""
    pipeline = store.redis.pipeline(transaction=False)
    for task_id in ids:
        pipeline.hmget(store.keys.task(task_id), _FIELDS)
    with store.reaching():
        rows = pipeline.execute()
    records = [{name: v for name, v in zip(_FIELDS, row, strict=True) if v is not None} for row in rows]
    return [to_task(record) for record in records if record]
