"""Commands that act on a task: requeue, cancel, approve, reject, answer and say."""

from typing import Annotated

import typer

from tickover.cli.options import AgentFilter, Json, TaskId, text_or_stdin
from tickover.operations import connect, tasks
from tickover.terminal import output, wording
from tickover.terminal.user import login_name
from tickover_store.model.entries import Decision
from tickover_store.model.errors import Invalid, NotFound, Refused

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
        task_ids = tasks.failed(store, agent)
        if not task_ids:
            output.remark("No task has failed.")
    refused = False
    for task_id in dict.fromkeys(task_ids):
        try:
            task = tasks.requeue(store, task_id, fresh=fresh)
        except (NotFound, Refused) as error:
            output.error(str(error))
            refused = True
        else:
            output.result(task, as_json, task.id, output.state(task.state))
    if refused:
        raise typer.Exit(1)


def cancel(task_id: TaskId, as_json: Json = False) -> None:
    """Stop a task and its descendants, with every process that they started."""
    task = tasks.cancel(connect(), task_id)
    output.result(task, as_json, task.id, output.state(task.state))


def approve(task_id: TaskId, request: RequestId = None, as_json: Json = False) -> None:
    """Let a waiting task go ahead, with exactly the arguments that `tickover show` lists."""
    _decide(task_id, "approve", "", request, as_json)


def reject(
    task_id: TaskId,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the model to read.")] = "",
    request: RequestId = None,
    as_json: Json = False,
) -> None:
    """Refuse what a waiting task asks for. The model is told, and carries on."""
    _decide(task_id, "reject", reason, request, as_json)


def answer(task_id: TaskId, text: Text, request: RequestId = None, as_json: Json = False) -> None:
    """Answer the question that a task waits on."""
    _decide(task_id, "answer", text_or_stdin(text), request, as_json)


def say(task_id: TaskId, text: Text, as_json: Json = False) -> None:
    """Add a message to an unfinished task. The model reads it before its next reply."""
    said = text_or_stdin(text)
    task = tasks.say(connect(), task_id, said, by=login_name())
    output.result(task, as_json, task.id, "has the message")


def _decide(task_id: str, decision: Decision, text: str, request: str | None, as_json: bool) -> None:
    store = connect()
    asked = tasks.get(store, task_id).request
    # Naming the request keeps what is printed and what is decided the same.
    request = request or (asked.id if asked else None)
    task = tasks.decide(store, task_id, decision, text, request=request, by=login_name())
    what = f": {output.brief(wording.asked(asked))}" if asked and asked.id == request else ""
    output.result(task, as_json, task.id, wording.DECIDED[decision] + what)
