"""Running the operator's own agent, `runner(task, context)`, in place of the built-in loop."""

import traceback
from collections.abc import Sequence

from pydantic import JsonValue

from tickover_store.model.entries import Entry, Reply
from tickover_store.model.errors import Invalid, TickoverError
from tickover_store.model.outcomes import Done, Failed, Outcome
from tickover_workers.child import inventory
from tickover_workers.child.agent import outputs
from tickover_workers.child.agent.journal import Journal
from tickover_workers.child.agent.output_format import OutputFormat
from tickover_workers.child.runners.context import RunnerContext
from tickover_workers.child.tools import results
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.decorator import Current, running
from tickover_workers.child.tools.returns import as_json
from tickover_workers.common.awaiting import awaited
from tickover_workers.protocol.agent import AgentJob


def run(
    reference: str, job: AgentJob, journal: Journal, tool_context: ToolContext, wanted: OutputFormat
) -> Outcome:
    try:
        function = inventory.runner(reference)
    except Invalid as error:
        return inventory.load_failure("runner", error, tool_context)
    journal.take_messages()
    journal.tell_time(job.clock)
    context = RunnerContext(job, journal, tool_context, wanted)
    if refusal := context._begin():
        return refusal
    start = len(journal.entries)
    running.set(Current(job.key("runner"), job.task))
    try:
        value = as_json(awaited(function(job.task, context)))
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        if not isinstance(error, TickoverError):
            traceback.print_exc()  # for the worker's log
        message = results.error_text(error, tool_context.toolbox.mask).removeprefix("Error: ")
        return context._end("") or Failed(code="runner", message=f"{reference} raised {message}", retry=True)
    text = "" if value is None else results.as_text(value, tool_context.toolbox.mask)
    if halt := context._end(text):
        return halt
    if (ended := outputs.step_output(text, job.options, journal.entries[start:])).tool:
        return Done(output=ended.model_dump())
    if fragment := _passed_on_fragment(text, journal.entries[start:]):
        if fragment.finish_reason == "length" and text.strip() and wanted.schema is None:
            return Done(output=text + outputs.CUT_MARK)
        message = f"{reference} returned a reply that its model did not finish ({fragment.finish_reason})."
        return outputs.unusable(fragment) or Failed(code="runner", message=message, retry=True)
    try:
        output: JsonValue = wanted.parse(text)
    except ValueError as error:
        return Failed(code="runner", message=f"{reference} missed its schema. {error}", retry=True)
    return Done(output=output)


def _passed_on_fragment(text: str, entries: Sequence[Entry]) -> Reply | None:
    """The last reply, if it is not whole and the runner has returned it all the same."""
    last = next((entry for entry in reversed(entries) if isinstance(entry, Reply)), None)
    broken = last and last.finish_reason in ("length", "content_filter", "malformed_call")
    return last if last and broken and text.strip() == last.content.strip() else None
