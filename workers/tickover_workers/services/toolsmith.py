"""An agent's own tools. A run reaches only those of its agent."""

from tickover_store import tool_calls, toolsmith
from tickover_store.tool_calls import Fault, Measured
from tickover_store.toolsmith import Change, Entry, Stored
from tickover_workers.attempts.run import Run
from tickover_workers.services import service


@service
def entries(run: Run) -> list[Entry]:
    return run.persistently(toolsmith.entries, run.store, run.task.agent)


@service
def read(run: Run, name: str) -> Stored:
    return run.persistently(toolsmith.read, run.store, run.task.agent, name)


@service
def save(run: Run, changes: list[Change], key: str) -> None:
    run.persistently(toolsmith.save, run.store, run.task.agent, changes, key, run.lease)


@service
def note(run: Run, call: Measured, message: str | None) -> None:
    run.persistently(tool_calls.note, run.store, run.task.agent, run.lease, call, message)


@service
def calls(run: Run, name: str) -> list[Measured]:
    return run.persistently(tool_calls.calls, run.store, run.task.agent, name)


@service
def totals(run: Run, name: str) -> dict[str, float]:
    return run.persistently(tool_calls.totals, run.store, run.task.agent, name)


@service
def faults(run: Run) -> list[Fault]:
    return run.persistently(tool_calls.faults, run.store, run.task.agent)
