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
from tickover_store.model.task import Task, Value
from tickover_workers.flows.runners import Tally, log_type, read_event
from tickover_workers.isolation import Host, resolve
from tickover_workers.returns import as_json, finish
from tickover_workers.tools.masks import Mask
from tickover_workers.tools.python import Current, running


class Order(Value):
    reference: str
    task: Task
    round: int
    nodes: dict[str, dict[str, JsonValue]]
    secrets: tuple[str, ...]
    """The names of the variables that it is granted."""


def call_function(payload: JsonValue, host: Host) -> JsonValue:
    order = _enter(payload)
    returned = finish(resolve(order.reference)(order.task.input, order.nodes))
    try:
        output = as_json(returned, strict=True)
    except (PydanticSerializationError, ValueError) as error:
        raise Invalid(f"It must return what JSON can carry: {error}.") from None
    limits.check_nesting("function's output", output)
    return output


def run_runner(payload: JsonValue, host: Host) -> JsonValue:
    return asyncio.run(_relay(_enter(payload), host))


async def _relay(order: Order, host: Host) -> JsonValue:
    mask, tally = Mask({name: os.environ.get(name, "") for name in order.secrets}), Tally()
    async with aclosing(_events(order.reference, order.task.input)) as events:  # type: ignore[type-var]
        async for raw in events:
            event = mask(read_event(raw))
            tally.add(event)
            if tally.error:
                break
            # The worker logs the one `flow_done`, with the totals, once the generator has ended well.
            if event["type"] != "flow_done":
                host.call("flows.relay", type=log_type(event), data=event)
    return {"result": tally.result(), "steps": tally.steps, "error": tally.error, "final": tally.final}


def _enter(payload: JsonValue) -> Order:
    """Let the code read `tickover.current()`."""
    order = Order.model_validate(payload)
    running.set(Current(f"{order.task.id}-{order.round}", order.task))
    return order


def _events(reference: str, input: JsonValue) -> AsyncIterator[object]:
    events = resolve(reference)(input)
    if inspect.isasyncgen(events):
        return events
    if inspect.iscoroutine(events):
        events.close()
    raise Invalid(f"{reference} must be an async generator: an `async def` that yields events.")
