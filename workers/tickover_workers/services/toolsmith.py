"""An agent's own tools. A run reaches only those of its agent."""

from tickover_store.agents import tool_calls, toolsmith
from tickover_store.model.tools import CallError, CallRecord, StoredTool, ToolChange, ToolEntry
from tickover_workers.attempts.run import Run
from tickover_workers.services import service


@service
def entries(run: Run) -> list[ToolEntry]:
    return run.persistently(toolsmith.entries, run.store, run.task.agent)


@service
def read(run: Run, name: str) -> StoredTool:
    return run.persistently(toolsmith.read, run.store, run.task.agent, name)


@service
def save(run: Run, changes: list[ToolChange], key: str) -> None:
    run.persistently(toolsmith.save, run.store, run.task.agent, changes, key, run.lease)


@service
def note(run: Run, call: CallRecord, message: str | None) -> None:
    run.persistently(tool_calls.record, run.store, run.task.agent, run.lease, call, message)


@service
def calls(run: Run, name: str) -> list[CallRecord]:
    return run.persistently(tool_calls.calls, run.store, run.task.agent, name)


@service
def totals(run: Run, name: str) -> dict[str, float]:
    return run.persistently(tool_calls.totals, run.store, run.task.agent, name)


@service
def faults(run: Run) -> list[CallError]:
    return run.persistently(tool_calls.errors, run.store, run.task.agent)
