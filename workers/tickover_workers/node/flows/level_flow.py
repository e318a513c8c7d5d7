"""A tick of a level that has a `flow`: it hands its context to the flow, and waits for the result."""

from tickover_schedules.scheduler.policies import flow_spec
from tickover_store.model import owners
from tickover_store.model.entries import Message, Note
from tickover_store.model.outcomes import Done, Failed, Outcome, Waiting
from tickover_store.model.task import bare_output
from tickover_store.tasks import leases, records
from tickover_store.tasks.leases import ChildTask
from tickover_workers.node.attempt import Attempt
from tickover_workers.node.context import refusals
from tickover_workers.node.context.opening import initial_messages

_STEP = "flow"


def execute(attempt: Attempt) -> Outcome:
    children = records.steps(attempt.store, attempt.task.id)
    child = children.get(_step(len(children) - 1))
    begun = Note(name="flow", data={"requeues": attempt.requeues})
    if child is None:
        _start(attempt, _step(0), initial_messages(attempt), begun)
    elif child.state == "done":
        return Done(output=bare_output(child))
    elif child.error and begun in attempt.journal:
        # Only a flow that no model has answered starts over, so that it does nothing twice.
        refused = child.error.code in owners.REFUSALS and not child.usage.calls
        withheld = refusals.withheld_so_far(attempt.journal)
        shorter = refused and refusals.shorter_prompt(attempt, child.error.code, str(child.input), withheld)
        if not shorter:
            message = f"The flow {child.agent} ended: {child.error.message}"
            return Failed(code=child.error.code, message=message, refused=refused)
        _start(attempt, _step(len(children)), shorter.messages, refusals.rewritten(shorter.withheld))
    elif child.error:
        attempt.retry_while_unavailable(leases.revive, attempt.store, attempt.lease, [child.id])
        attempt.buffer(begun)
    return Waiting(waiting_for="children")


def _step(number: int) -> str:
    return f"{_STEP}-{number}" if number else _STEP


def _start(attempt: Attempt, step: str, prompt: list[Message], note: Note) -> None:
    assert attempt.task.level
    name = str(attempt.agent.level(attempt.task.level).flow)
    text = "\n\n".join(message.content for message in prompt if message.role == "user")
    child = ChildTask(
        step=step, agent=name, kind="flow", input=text, spec=flow_spec(attempt.definitions, name)
    )
    attempt.record(note)
    attempt.retry_while_unavailable(leases.spawn, attempt.store, attempt.lease, [child])
