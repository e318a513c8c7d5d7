"""An agent's own tasks, and those that it hands to others."""

from datetime import datetime

from tickover_schedules.fields import suggest
from tickover_schedules.policies import flow_spec
from tickover_schedules.timing import read_time
from tickover_store import leases, limits, tasks
from tickover_store.errors import Invalid, Refused
from tickover_store.task import Kind, State, Task
from tickover_store.times import to_time
from tickover_workers.attempts.run import Run
from tickover_workers.services import service


@service
def add(run: Run, key: str, text: str, at: str | None) -> Task:
    """A child, so that it is made once whatever the attempts, and a chain of them has a limit."""
    start = read_time(at, to_time(run.persistently(run.store.now)), run.agent.timezone) if at else None
    return _child(run, key, run.task.agent, text, start)


@service
def find(run: Run, state: State | None, limit: int) -> list[Task]:
    """Ticks are left out, unless they failed."""
    kind: Kind | None = None if state == "failed" else "task"
    return run.persistently(
        lambda: tasks.find(run.store, agent=run.task.agent, state=state, kind=kind, limit=limit)
    )


@service
def requeue(run: Run, key: str, id: str) -> Task:
    return run.persistently(leases.requeue_own, run.store, run.lease, run.task.agent, id, key)


@service
def delegate(run: Run, key: str, agent: str, text: str) -> Task:
    if agent not in run.agent.delegates:
        raise Refused(f"You may not delegate to {agent!r}. {suggest(agent, run.agent.delegates)}")
    return _child(run, key, agent, text, None)


def _child(run: Run, key: str, agent: str, text: str, at: datetime | None) -> Task:
    if not text.strip():
        raise Invalid("The task has no text. Say what is to be done.")
    limits.check_size("task's text", text, limits.TASK_BYTES)
    spec = flow_spec(run.definitions, agent) if agent in run.definitions.flows else None
    child = leases.Child(step=key, agent=agent, input=text, at=at, kind="flow" if spec else "task", spec=spec)
    [child_id] = run.persistently(leases.spawn, run.store, run.lease, [child])
    return run.persistently(tasks.get, run.store, child_id)
