"""One call to a test provider, with a prompt built as the agent loop builds it."""

from tests.providers.server import Turn
from tickover_schedules.definitions.models import Model
from tickover_store.model.entries import Message, ToolResult
from tickover_store.tasks import journal
from tickover_workers.child.agent import prompt
from tickover_workers.child.tools.tool import Tool
from tickover_workers.llm import client
from tickover_workers.llm.endpoint import Endpoint

OPENING = [
    Message(role="system", content="Be brief.", stable=True),
    Message(role="user", content="Background.", stable=True),
    Message(role="user", content="Look.", attached=True),
]
LOOK = Tool("look", "Look at it.", {"type": "object"}, print)
CALLING = Turn("Let me see.", [("look", {"at": "sky"}), ("look", {})], thinking="It may be blue.")


def ask(provider, *entries, listener=None, attachments=(), tools=(LOOK,), **settings):
    endpoint = Endpoint.of("main", Model.model_validate(provider.table | settings))
    return client.complete(
        endpoint, prompt.build([*OPENING, *entries], tools, attachments=attachments), listener
    )


def answered(reply):
    """The reply as another machine would read it from the journal, with its results."""
    [stored] = journal.parse([reply.model_dump_json()])
    return [stored, *(ToolResult(call=call.id, name=call.name, content="") for call in reply.tool_calls)]
