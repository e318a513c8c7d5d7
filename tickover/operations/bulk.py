"""Cancelling and requeueing all the tasks that match a filter."""

from collections.abc import Iterable, Iterator, Sequence

from tickover.operations.connection import on_behalf
from tickover_store.agents import registry
from tickover_store.common.batches import batched
from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.selection import BulkResult, TaskFilter
from tickover_store.model.task import UNFINISHED, State, Task
from tickover_store.redis.store import Store
from tickover_store.tasks import bulk, records, selection
from tickover_store.tasks.bulk import SkippedTask

__all__ = ["SkippedTask", "cancel", "requeue", "summary"]

_PAGE = 500


def cancel(
    store: Store, wanted: TaskFilter, *, dry_run: bool = False, by: str | None = None
) -> Iterator[Task | SkippedTask]:
    """Each task as it is cancelled or, in a dry run, as it is now. Descendants go too, but are not listed."""
    _check(store, wanted, UNFINISHED, "cancelled")
    ids = selection.to_cancel(store, wanted)
    return (
        _as_they_are(store, ids) if dry_run else bulk.carry_out(on_behalf(store, by), "cancel", ids, wanted)
    )


def requeue(
    store: Store, wanted: TaskFilter, *, fresh: bool = False, dry_run: bool = False, by: str | None = None
) -> Iterator[Task | SkippedTask]:
    """Each task as it is requeued or, in a dry run, as it is now. A flow's steps follow their flow."""
    _check(store, wanted, ("failed", "cancelled"), "requeued")
    ids = selection.to_requeue(store, wanted, fresh=fresh)
    if dry_run:
        return _as_they_are(store, ids)
    return bulk.carry_out(on_behalf(store, by), "requeue", ids, wanted, fresh=fresh)


def requeueable(store: Store, task_id: str) -> Task:
    """The task as it is, if its state allows a requeue."""
    task = records.get(store, task_id)
    if task.state not in ("failed", "cancelled"):
        raise Refused(f"Task {task.id} is {task.state}. Only a failed or cancelled task can be requeued.")
    return task


def summary(outcomes: Iterable[Task | SkippedTask], *, dry_run: bool = False) -> BulkResult:
    changed, skipped = [], {}
    for outcome in outcomes:
        if isinstance(outcome, SkippedTask):
            skipped[outcome.id] = outcome.why
        else:
            changed.append(outcome.id)
    return BulkResult(tasks=changed, skipped=skipped, dry_run=dry_run)


def _check(store: Store, wanted: TaskFilter, allowed: tuple[State, ...], verb: str) -> None:
    for state in set(wanted.states) - set(allowed):
        raise Invalid(f"A task that is {state} cannot be {verb}. Choose from: {', '.join(allowed)}.")
    # An empty variable in a script must not widen the choice to everything.
    for name, text in (("agent", wanted.agent), ("error", wanted.error)):
        if text is not None and not text.strip():
            raise Invalid(f"The {name} to look for is empty. Give one, or leave it out.")
    registry.version(store)


def _as_they_are(store: Store, ids: Sequence[str]) -> Iterator[Task]:
    for some in batched(ids, _PAGE):
        yield from records.load(store, some)
