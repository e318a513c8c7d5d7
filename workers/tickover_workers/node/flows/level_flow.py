"""A tick of a level that has a `flow`: it hands its context to the flow, and waits for the result."""

from tickover_schedules.scheduler.policies import flow_spec
from tickover_store.model.entries import Note
from tickover_store.model.outcomes import Done, Failed, Outcome, Waiting
from tickover_store.model.task import bare_output
from tickover_store.tasks import leases, records
from tickover_store.tasks.leases import ChildTask
from tickover_workers.node.attempt import Attempt
from tickover_workers.node.context.opening import initial_messages

_STEP = "flow"


def execute(attempt: Attempt) -> Outcome:
    child = records.steps(attempt.store, attempt.task.id, [_STEP]).get(_STEP)
    begun = Note(name="flow", data={"requeues": attempt.requeues})
    if child is None:
        assert attempt.task.level
        name = str(attempt.agent.level(attempt.task.level).flow)
        text = "\n\n".join(
            message.content
            for message in attempt.retry_while_unavailable(initial_messages, attempt)
            if message.role == "user"
        )
        step = ChildTask(
            step=_STEP, agent=name, kind="flow", input=text, spec=flow_spec(attempt.definitions, name)
        )
        attempt.record(begun)
        attempt.retry_while_unavailable(leases.spawn, attempt.store, attempt.lease, [step])
    elif child.state == "done":
        return Done(output=bare_output(child))
    elif child.error and begun in attempt.journal:
        return Failed(code=child.error.code, message=f"The flow {child.agent} ended: {child.error.message}")
    elif child.error:
        attempt.retry_while_unavailable(leases.revive, attempt.store, attempt.lease, [child.id])
        attempt.buffer(begun)
    return Waiting(waiting_for="children")
