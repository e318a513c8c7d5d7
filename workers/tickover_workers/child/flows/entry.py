"""The operator's code in a flow. These functions run in a task's own process."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator
from contextlib import aclosing

from pydantic import JsonValue
from pydantic_core import PydanticSerializationError

from tickover_store.model import limits
from tickover_store.model.errors import Invalid
from tickover_workers.child.flows.runner_events import EventTotals, log_type, read_event
from tickover_workers.child.tools.decorator import Current, running
from tickover_workers.child.tools.returns import as_json
from tickover_workers.common.awaiting import awaited
from tickover_workers.common.masks import Mask
from tickover_workers.process.modules import resolve
from tickover_workers.protocol.base import WorkerApi, job_entry
from tickover_workers.protocol.flows import FlowCode, FlowRunnerJob, FunctionJob, RelayEvent, RunnerReport


@job_entry(FunctionJob)
def call_function(job: FunctionJob, worker: WorkerApi) -> JsonValue:
    code = _enter(job.code)
    returned = awaited(resolve(code.reference)(code.task.input, code.nodes))
    try:
        output = as_json(returned, strict=True)
    except (PydanticSerializationError, ValueError) as error:
        raise Invalid(f"It must return what JSON can carry: {error}.") from None
    limits.check_nesting("function's output", output)
    return output


@job_entry(FlowRunnerJob)
def run_runner(job: FlowRunnerJob, worker: WorkerApi) -> RunnerReport:
    return asyncio.run(_relay(_enter(job.code), worker))


async def _relay(code: FlowCode, worker: WorkerApi) -> RunnerReport:
    mask, tally = Mask({name: os.environ.get(name, "") for name in code.secrets}), EventTotals()
    async with aclosing(_events(code.reference, code.task.input)) as events:  # type: ignore[type-var]
        async for raw in events:
            event = mask(read_event(raw))
            tally.add(event)
            if tally.error:
                break
            # The worker logs the one `flow_done`, with the totals, once the generator has ended well.
            if event["type"] != "flow_done":
                worker.ask(RelayEvent(log_type(event), event))
    return RunnerReport(result=tally.result(), steps=tally.steps, error=tally.error, final=tally.final)


def _enter(code: FlowCode) -> FlowCode:
    """Let the code read `tickover.current()`."""
    running.set(Current(f"{code.task.id}-{code.round}", code.task))
    return code


def _events(reference: str, input: JsonValue) -> AsyncIterator[object]:
    events = resolve(reference)(input)
    if inspect.isasyncgen(events):
        return events
    if inspect.iscoroutine(events):
        events.close()
    raise Invalid(f"{reference} must be an async generator: an `async def` that yields events.")
