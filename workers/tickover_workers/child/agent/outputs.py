"""When a reply ends the task, and with what output."""

import re
from collections.abc import Iterable

from pydantic import JsonValue

from tickover_store.model.entries import Entry, Message, Reply, ToolResult, ToolStarted
from tickover_store.model.outcomes import Done, Failed
from tickover_workers.child.agent import arguments
from tickover_workers.child.agent.journal import DISCARDED, Journal
from tickover_workers.child.tools.schemas import faults
from tickover_workers.child.tools.tool import Tool
from tickover_workers.protocol.steps import StepOptions, StepOutput

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)


def output_tools(options: StepOptions) -> list[Tool]:
    return [
        Tool(tool.name, tool.description, tool.parameters, lambda call: "Recorded.", idempotent=True)
        for tool in options.endings
    ]


def conclude(reply: Reply, options: StepOptions, journal: Journal) -> Done | Failed | None:
    """The outcome, or None if the model has more to do. The reply's tool calls have all returned."""
    if reply.tool_calls:
        asked = {call.id for call in reply.tool_calls}
        turn = [
            entry
            for entry in journal.entries
            if isinstance(entry, ToolStarted | ToolResult) and entry.call in asked
        ]
        ended = step_output(reply.content, options, turn)
        return Done(output=ended.model_dump(), inbox_read=len(journal.inbox)) if ended.tool else None
    if failure := _unusable(reply):
        journal.note(DISCARDED)  # so that a requeue asks again
        return failure
    try:
        return Done(output=output_of(reply.content, options), inbox_read=len(journal.inbox))
    except ValueError as error:
        journal.add(Message(role="user", content=f"{error} Reply again, with only the JSON."))
        return None


def out_of_turns(agent: str, turns: int) -> Failed:
    fix = f"Raise agents.{agent}.max_turns, or requeue the task to give it as many again."
    return Failed(code="max_turns", message=f"The model took {turns} turns without finishing. {fix}")


def step_output(text: str, options: StepOptions, entries: Iterable[Entry]) -> StepOutput:
    """The first output tool that was called among these entries."""
    names = {tool.name for tool in options.endings}
    for entry in entries:
        if isinstance(entry, ToolStarted) and entry.name in names and isinstance(entry.arguments, dict):
            return StepOutput(text=text, tool=entry.name, arguments=entry.arguments)
    return StepOutput(text=text)


def output_of(text: str, options: StepOptions) -> JsonValue:
    """Raises ValueError if the text misses the step's schema."""
    if options.output_schema is None:
        return text
    try:
        value = json_in(text)
    except ValueError as error:
        raise ValueError(f"The reply is not valid JSON: {error}.") from None
    if found := faults(options.output_schema, value):
        raise ValueError(f"The reply does not fit the schema: {'; '.join(found)}.")
    return value


def json_in(text: str) -> JsonValue:
    try:
        return arguments.load(text)
    except ValueError:
        if fenced := _FENCED.search(text):
            return arguments.load(fenced[1])
        raise


def _unusable(reply: Reply) -> Failed | None:
    """An empty reply means "nothing to say" only if the model chose to stop."""
    if reply.content.strip():
        return None
    said = f"The model {reply.model!r}"
    if reply.finish_reason == "length":
        fix = f"Raise models.{reply.model}.max_tokens, or lower its reasoning effort."
        return Failed(code="max_tokens", message=f"{said} ran out of tokens before it said anything. {fix}")
    if reply.finish_reason == "content_filter":
        message = f"{said} withheld its reply under the provider's content filter. Reword the input."
        return Failed(code="content_filter", message=message)
    if reply.finish_reason == "tool_calls":
        message = f"{said} announced tool calls but sent none. Check that the server's tool parser is on."
        return Failed(code="model_unavailable", message=message, retry=True, provider=True)
    return None
