"""Running the operator's own agent, `runner(task, context)`, in place of the built-in loop."""

import traceback

from pydantic import JsonValue

from tickover_store.model.errors import Invalid, TickoverError
from tickover_store.model.outcomes import Done, Failed, Outcome
from tickover_workers.agent import inventory, outputs, results
from tickover_workers.agent.journal import Journal
from tickover_workers.agent.order import Order
from tickover_workers.agent.runner_context import RunnerContext
from tickover_workers.returns import as_json, finish
from tickover_workers.tools.python import Current, running
from tickover_workers.tools.scope import Scope


def run(reference: str, order: Order, journal: Journal, scope: Scope) -> Outcome:
    try:
        function = inventory.runner(reference)
    except Invalid as error:
        return Failed(code="runner", message=scope.toolbox.mask(str(error)))
    journal.take_messages()
    context = RunnerContext(order, journal, scope)
    if refusal := context._begin():
        return refusal
    start = len(journal.entries)
    running.set(Current(order.key("runner"), order.task))
    try:
        value = as_json(finish(function(order.task, context)))
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        if not isinstance(error, TickoverError):
            traceback.print_exc()  # for the worker's log
        message = results.error_text(error, scope.toolbox.mask).removeprefix("Error: ")
        return context._end("") or Failed(code="runner", message=f"{reference} raised {message}", retry=True)
    text = "" if value is None else results.as_text(value, scope.toolbox.mask)
    if halt := context._end(text):
        return halt
    if (ending := outputs.ended(text, order.brief, journal.entries[start:])).tool:
        return Done(output=ending.model_dump())
    try:
        output: JsonValue = outputs.output_of(text, order.brief)
    except ValueError as error:
        return Failed(code="runner", message=f"{reference} missed its step's schema. {error}", retry=True)
    return Done(output=output)
