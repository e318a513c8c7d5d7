"""Commands that act on a task: requeue, cancel, approve, reject, answer and say."""

import getpass
from typing import Annotated, Literal

import typer

from tickover.cli import output, wording
from tickover.cli.options import AgentFilter, Json, TaskId, text_or_stdin
from tickover.config import connect
from tickover_store.model.entries import TaskMessage
from tickover_store.model.errors import Invalid, NotFound, Refused
from tickover_store.tasks import inbox, lifecycle, records

Text = Annotated[str, typer.Argument(metavar="TEXT", help="What to send; `-` reads standard input.")]
RequestId = Annotated[
    str | None,
    typer.Option("--request", metavar="ID", help="Only if this `request.id` is still what the task asks."),
]


def requeue(
    task_ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID", help="Failed or cancelled tasks.")
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Every failed task. A flow's steps follow their flow.")
    ] = False,
    agent: AgentFilter = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over instead of resuming.")] = False,
    as_json: Json = False,
) -> None:
    """Run failed or cancelled tasks again. Each resumes after the last step that it finished."""
    if bool(task_ids) == failed or (agent and not failed):
        raise Invalid("Name the tasks to requeue, or else give --failed, which --agent can narrow.")
    store = connect()
    if not task_ids:
        found = records.find(store, agent=agent, state="failed", limit=0)
        task_ids = [task.id for task in reversed(found) if task.parent is None]
        if not task_ids:
            output.remark("No task has failed.")
    refused = False
    for task_id in dict.fromkeys(task_ids):
        try:
            task = lifecycle.requeue(store, task_id, fresh=fresh)
        except (NotFound, Refused) as error:
            output.error(str(error))
            refused = True
        else:
            output.result(task, as_json, task.id, output.state(task.state))
    if refused:
        raise typer.Exit(1)


def cancel(task_id: TaskId, as_json: Json = False) -> None:
    """Stop a task and its descendants, with every process that they started."""
    task = lifecycle.cancel(connect(), task_id)
    output.result(task, as_json, task.id, output.state(task.state))


def approve(task_id: TaskId, request: RequestId = None, as_json: Json = False) -> None:
    """Let a waiting task go ahead, with exactly the arguments that `tickover show` lists."""
    _send(task_id, "approve", "", request, as_json)


def reject(
    task_id: TaskId,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the model to read.")] = "",
    request: RequestId = None,
    as_json: Json = False,
) -> None:
    """Refuse what a waiting task asks for. The model is told, and carries on."""
    _send(task_id, "reject", reason, request, as_json)


def answer(task_id: TaskId, text: Text, request: RequestId = None, as_json: Json = False) -> None:
    """Answer the question that a task waits on."""
    _send(task_id, "answer", text_or_stdin(text), request, as_json)


def say(task_id: TaskId, text: Text, as_json: Json = False) -> None:
    """Add a message to an unfinished task. The model reads it before its next reply."""
    _send(task_id, "say", text_or_stdin(text), None, as_json)


def _send(
    task_id: str,
    kind: Literal["approve", "reject", "answer", "say"],
    text: str,
    request: str | None,
    as_json: bool,
) -> None:
    store = connect()
    asked = None if kind == "say" else records.get(store, task_id).request
    # Naming the request keeps what is printed and what is decided the same.
    message = TaskMessage(type=kind, text=text, request=request or (asked.id if asked else None), by=person())
    task = inbox.send(store, task_id, message)
    done = {"approve": "approved", "reject": "rejected", "answer": "answered", "say": "has the message"}[kind]
    what = f": {output.brief(wording.asked(asked))}" if asked and asked.id == message.request else ""
    output.result(task, as_json, task.id, done + what)


def person() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return None
