"""A reply as it is being written. Deltas expire after a minute and never reach the log."""

from collections.abc import Mapping

from tickover_store.store import Store
from tickover_store.task import Lease, Value


class Delta(Value):
    id: str
    task: str
    stream: str
    """Names one model call. A new name replaces whatever the last one left half-written."""
    text: str = ""
    reasoning: str = ""
    position: int = 0
    """The journal's length when it was written. A reply at or after that completes the stream."""


def write(store: Store, lease: Lease, stream: str, text: str = "", reasoning: str = "") -> None:
    store.run("delta", **lease._asdict(), stream=stream, text=text, reasoning=reasoning)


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
