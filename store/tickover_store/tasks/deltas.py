"""A reply as it is being written. Deltas expire after a minute and never reach the log."""

from collections.abc import Mapping

from tickover_store.model.entries import Delta
from tickover_store.model.task import Lease
from tickover_store.redis.store import Store


def write(store: Store, lease: Lease, stream: str, text: str = "", reasoning: str = "") -> None:
    store.run("tasks/write_delta", **lease._asdict(), stream=stream, text=text, reasoning=reasoning)


def parse(task_id: str, entry_id: str, fields: Mapping[str, str]) -> Delta:
    return Delta(id=entry_id, task=task_id, **fields)


def read(store: Store, after: Mapping[str, str]) -> list[Delta]:
    """What each task has written after the given id; "0" is the start."""
    tasks = {store.keys.deltas(task_id): task_id for task_id in after}
    if not tasks:
        return []
    with store.reaching():
        streams = store.redis.xread({key: after[task_id] for key, task_id in tasks.items()})
    return [parse(tasks[key], *entry) for key, entries in streams for entry in entries]
