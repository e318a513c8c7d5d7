"""A tick of a level that has a `flow`: it hands its context to the flow, and waits for the result."""

from tickover_schedules.scheduler.policies import flow_spec
from tickover_store.model.entries import Note
from tickover_store.model.outcomes import Done, Failed, Outcome, Waiting
from tickover_store.model.task import bare_output
from tickover_store.tasks import leases, records
from tickover_store.tasks.leases import ChildTask
from tickover_workers.attempts.run import Run
from tickover_workers.context import opening

_STEP = "flow"


def execute(run: Run) -> Outcome:
    child = records.steps(run.store, run.task.id, [_STEP]).get(_STEP)
    begun = Note(name="flow", data={"requeues": run.requeues})
    if child is None:
        assert run.task.level
        name = str(run.agent.level(run.task.level).flow)
        text = "\n\n".join(
            message.content for message in run.persistently(opening, run) if message.role == "user"
        )
        step = ChildTask(
            step=_STEP, agent=name, kind="flow", input=text, spec=flow_spec(run.definitions, name)
        )
        run.record(begun)
        run.persistently(leases.spawn, run.store, run.lease, [step])
    elif child.state == "done":
        return Done(output=bare_output(child))
    elif child.error and begun in run.journal:
        return Failed(code=child.error.code, message=f"The flow {child.agent} ended: {child.error.message}")
    elif child.error:
        run.persistently(leases.revive, run.store, run.lease, [child.id])
        run.hold(begun)
    return Waiting(waiting_for="children")
