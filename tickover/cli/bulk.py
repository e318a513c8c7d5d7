"""`cancel` and `requeue`, of tasks that are named or of all that match."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Annotated

import typer

from tickover import formatting
from tickover.cli.hints import doubt_agent
from tickover.cli.options import AgentFilter, Json, choice
from tickover.operations import Store, bulk, connect, tasks
from tickover.operations.bulk import SkippedTask
from tickover.terminal import output
from tickover_store.model.errors import Invalid, NotFound, Refused
from tickover_store.model.selection import TaskFilter
from tickover_store.model.task import KINDS, STATES, Task

TaskIds = Annotated[list[str] | None, typer.Argument(metavar="ID", help="Tasks, in place of a filter.")]
States = Annotated[
    list[str] | None,
    typer.Option("--state", metavar="STATE", help="Those in this state. It may be repeated."),
]
KindName = Annotated[str | None, typer.Option("--kind", metavar="KIND", help="Only a task, tick or flow.")]
Error = Annotated[
    str | None,
    typer.Option("--error", metavar="TEXT", help="Those with this error code, or these words in it."),
]
Since = Annotated[
    str | None,
    typer.Option("--since", metavar="TIME", help="Ended, or if unfinished submitted, since then: 2h."),
]
Before = Annotated[
    str | None, typer.Option("--before", metavar="TIME", help="The same, but before this time.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="List the tasks, and change nothing.")]


def requeue(
    task_ids: TaskIds = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Every failed task. A flow's steps follow their flow.")
    ] = False,
    cancelled: Annotated[bool, typer.Option("--cancelled", help="Every cancelled task.")] = False,
    agent: AgentFilter = None,
    states: States = None,
    kind: KindName = None,
    error: Error = None,
    since: Since = None,
    before: Before = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over instead of resuming.")] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Run failed or cancelled tasks again. Each resumes after the last step that it finished.

    Name the tasks, or choose them with the options. Those other than --agent imply --failed.
    """
    named = [*(states or ()), *["failed"] * failed, *["cancelled"] * cancelled]
    wanted = _filter(agent, named, kind, error, since, before)
    if bool(task_ids) == (wanted != TaskFilter(agent=agent)) or (task_ids and agent):
        raise Invalid("Name the tasks to requeue, or else give --failed, which --agent can narrow.")
    store = connect()
    if task_ids:
        action = bulk.requeueable if dry_run else lambda store, task: tasks.requeue(store, task, fresh=fresh)
        _print(_one_by_one(store, task_ids, action), as_json)
    else:
        count = _print(bulk.requeue(store, wanted, fresh=fresh, dry_run=dry_run), as_json)
        _sum_up(store, wanted, count, "requeued", dry_run)


def cancel(
    task_ids: TaskIds = None,
    everything: Annotated[bool, typer.Option("--all", help="Every unfinished task.")] = False,
    agent: AgentFilter = None,
    states: States = None,
    kind: KindName = None,
    error: Error = None,
    since: Since = None,
    before: Before = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Stop tasks and their descendants, with every process that they started.

    Name the tasks, or choose them with the options. Those choose ticks only with `--kind tick`.
    """
    wanted = _filter(agent, states or [], kind, error, since, before)
    if bool(task_ids) == (everything or wanted != TaskFilter()):
        raise Invalid(
            "Name the tasks to cancel, or else choose them with --all, --agent, --state or the like."
        )
    store = connect()
    if task_ids:
        _print(_one_by_one(store, task_ids, tasks.get if dry_run else tasks.cancel), as_json)
    else:
        _sum_up(
            store, wanted, _print(bulk.cancel(store, wanted, dry_run=dry_run), as_json), "cancelled", dry_run
        )


def _filter(
    agent: str | None,
    states: list[str],
    kind: str | None,
    error: str | None,
    since: str | None,
    before: str | None,
) -> TaskFilter:
    return TaskFilter(
        agent=agent,
        states=tuple({choice(word, STATES, "state"): 0 for each in states for word in each.split(",")}),
        kind=None if kind is None else choice(kind, KINDS, "kind"),
        error=error,
        since=None if since is None else _past(since),
        before=None if before is None else _past(before),
    )


def _past(text: str) -> datetime:
    from tickover.operations.times import read_past  # noqa: PLC0415 (slow, and most uses give no time)

    return read_past(text)


def _one_by_one(
    store: Store, task_ids: list[str], action: Callable[[Store, str], Task]
) -> Iterator[Task | SkippedTask]:
    for task_id in dict.fromkeys(task_ids):
        try:
            yield action(store, task_id)
        except (NotFound, Refused) as error:
            yield SkippedTask(task_id, str(error))


def _print(outcomes: Iterable[Task | SkippedTask], as_json: bool) -> int:
    """Returns how many tasks there were, unless any was skipped: that ends the command with status 1."""
    count, refusals = 0, set()
    for outcome in outcomes:
        if isinstance(outcome, Task):
            output.result(outcome, as_json, outcome.id, output.state(outcome.state))
            count += 1
        elif outcome.why not in refusals:
            output.error(outcome.why)
            refusals.add(outcome.why)
    if refusals:
        raise typer.Exit(1)
    return count


def _sum_up(store: Store, wanted: TaskFilter, count: int, verb: str, dry_run: bool) -> None:
    if count:
        output.remark(f"{formatting.count(count, 'task')} {'would be ' * dry_run}{verb}.")
        return
    only_failed = wanted == TaskFilter(agent=wanted.agent, states=("failed",))
    output.remark("No task has failed." if only_failed else "No task matches.")
    doubt_agent(store, wanted.agent)
