"""An agent's own tasks, and those that it hands to others."""

from typing import Literal

from tickover_schedules.definitions.fields import suggest
from tickover_schedules.scheduler.policies import flow_spec
from tickover_schedules.scheduler.timing import read_time
from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.task import Kind, State, Task
from tickover_store.model.times import to_time
from tickover_store.tasks import leases, records
from tickover_workers.attempts.run import Run
from tickover_workers.services import service


@service
def add(run: Run, key: str, text: str, at: str | None) -> Task:
    """A child, so that it is made once whatever the attempts, and a chain of them has a limit."""
    start = read_time(at, to_time(run.persistently(run.store.now)), run.agent.timezone) if at else None
    return _spawn(
        run, leases.ChildTask(step=key, agent=run.task.agent, input=_checked(text), at=start, detached=True)
    )


@service
def find(run: Run, state: State | None, limit: int) -> list[Task]:
    """Ticks are left out, unless they failed."""
    kind: Kind | None = None if state == "failed" else "task"
    return run.persistently(
        lambda: records.find(run.store, agent=run.task.agent, state=state, kind=kind, limit=limit)
    )


@service
def requeue(run: Run, key: str, id: str) -> Task:
    return run.persistently(leases.requeue_own, run.store, run.lease, run.task.agent, id, key)


@service
def delegate(run: Run, key: str, agent: str, text: str) -> Task:
    if agent not in run.agent.delegates:
        raise Refused(f"You may not delegate to {agent!r}. {suggest(agent, run.agent.delegates)}")
    spec = flow_spec(run.definitions, agent) if agent in run.definitions.flows else None
    kind: Literal["flow", "task"] = "flow" if spec else "task"
    return _spawn(run, leases.ChildTask(step=key, agent=agent, input=_checked(text), kind=kind, spec=spec))


def _checked(text: str) -> str:
    if not text.strip():
        raise Invalid("The task has no text. Say what is to be done.")
    return text


def _spawn(run: Run, child: leases.ChildTask) -> Task:
    [child_id] = run.persistently(leases.spawn, run.store, run.lease, [child])
    return run.persistently(records.get, run.store, child_id)
