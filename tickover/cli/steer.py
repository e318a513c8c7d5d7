"""Commands that act on a task: approve, reject, answer and say."""

from typing import Annotated

import typer

from tickover.cli.options import Json, TaskId, text_or_stdin
from tickover.config.user import login_name
from tickover.operations import connect, tasks
from tickover.terminal import output, wording
from tickover_store.model.entries import Decision

Text = Annotated[str, typer.Argument(metavar="TEXT", help="What to send; `-` reads standard input.")]
RequestId = Annotated[
    str | None,
    typer.Option("--request", metavar="ID", help="Only if this `request.id` is still what the task asks."),
]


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
    if task.waiting_for == "approval":
        output.remark("It waits for approval, and reads this once you approve or reject the call.")


def _decide(task_id: str, decision: Decision, text: str, request: str | None, as_json: bool) -> None:
    store = connect()
    asked = tasks.get(store, task_id).request
    # Naming the request keeps what is printed and what is decided the same.
    request = request or (asked.id if asked else None)
    held = decision == "approve" and asked and asked.tool and tasks.has_unread_messages(store, task_id)
    task = tasks.decide(store, task_id, decision, text, request=request, by=login_name())
    what = f": {output.brief(wording.asked(asked))}" if asked and asked.id == request else ""
    output.result(task, as_json, task.id, wording.DECIDED[decision] + what)
    if held:
        output.remark("The model has a message to read first. The call runs only if it then makes it again.")
