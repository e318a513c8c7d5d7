"""Operations on more tasks than one script may touch. Each goes in short steps, and outlives its caller."""

import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from tickover_store.common.batches import batched
from tickover_store.model.selection import TaskFilter
from tickover_store.model.task import UNFINISHED, Task, new_id
from tickover_store.redis.scripts import pairs
from tickover_store.redis.store import Store
from tickover_store.tasks import records

Action = Literal["cancel", "requeue"]

CANCELLED = "Cancelled on request."

_IDS_AT_ONCE = 1_000
_IDLE_SECONDS = 0.02


class SkippedTask(NamedTuple):
    """A selected task that could not be cancelled or requeued after all."""

    id: str
    why: str


def finish(store: Store) -> None:
    """Return once no operation is under way."""
    while (step := store.run("tasks/bulk_step"))["more"]:
        if step["idle"]:
            time.sleep(_IDLE_SECONDS)


def carry_out(
    store: Store, action: Action, ids: Sequence[str], chosen_by: TaskFilter, *, fresh: bool = False
) -> Iterator[Task | SkippedTask]:
    """Each task as the action left it. Once the first has come, the rest follow even if nobody reads on."""
    if not ids:
        return
    selection = new_id()
    for page, some in enumerate(batched(ids, _IDS_AT_ONCE)):
        store.run("tasks/stage_selection", id=selection, first=page * _IDS_AT_ONCE, tasks=some)
    store.act(
        "tasks/commit_selection",
        id=selection,
        count=len(ids),
        action=action,
        states=dict.fromkeys(chosen_by.states or (UNFINISHED if action == "cancel" else ("failed",)), True),
        message=CANCELLED,
        fresh=fresh if action == "requeue" else None,
        filter=chosen_by.model_dump_json(exclude_defaults=True),
    )
    unseen, more = dict.fromkeys(ids), True
    while more:
        step = store.run("tasks/bulk_step", selection=selection)
        more = step["more"]
        for result in step["results"]:
            refusal = result.get("refusal")
            outcome = (
                SkippedTask(result["id"], refusal) if refusal else records.to_task(pairs(result["task"]))
            )
            del unseen[outcome.id]
            yield outcome
    finish(store)
    for some in batched(unseen, _IDS_AT_ONCE):  # the sweep took these while our reader was slow
        yield from records.load(store, some)
