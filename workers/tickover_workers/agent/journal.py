"""The task's journal and mail, as its process sees them.

Every write to the store costs an fsync, so entries wait here until the next step that has an effect:
a model call, a tool call or the end of the attempt.
"""

import threading
from typing import Any

from pydantic import JsonValue

from tickover_store.model.entries import Entry, Message, Note, Reply, TaskMessage, ToolResult, ToolStarted
from tickover_store.model.outcomes import Outcome
from tickover_workers.agent.order import Leave, Order, Result
from tickover_workers.isolation import Host
from tickover_workers.models.endpoint import Endpoint
from tickover_workers.tools.masks import Mask

DISCARDED = "reply.discarded"


class Journal:
    def __init__(self, order: Order, host: Host, mask: Mask) -> None:
        self.entries: list[Entry] = list(order.journal)
        self.inbox = list(order.inbox)
        self._saved = len(order.journal)
        self._prepaid: set[str | None] = set()
        self._host = host
        self._mask = mask
        self._lock = threading.Lock()

    def add(self, *entries: Entry) -> None:
        self.entries.extend([self._masked(entry) for entry in entries])
        if any(isinstance(entry, Reply) for entry in entries):
            self._prepaid.clear()  # the reply settles it

    def note(self, name: str, **data: JsonValue) -> None:
        self.add(Note(name=name, data=data))

    def save(self) -> None:
        """Returns only if this process still holds the task's lease."""
        self._write("loop.record")

    def reserve(self, endpoint: Endpoint | None, input_tokens: int, *, ahead: bool = False) -> Outcome | None:
        """Save, and ask leave for one model call. Returns what stands in its way.

        Leave that was granted `ahead` of need also serves the next request for the same model.
        """
        model = endpoint.name if endpoint else None
        if model in self._prepaid:
            self._prepaid.clear()
            return None
        output_tokens = endpoint.reply_tokens if endpoint else 0
        answer = self._write(
            "loop.reserve",
            model=model,
            tokens=input_tokens + output_tokens,
            nano_usd=endpoint.cost(input_tokens, output_tokens) if endpoint else 0,
            inbox_read=len(self.inbox),
        )
        leave = Leave.model_validate(answer)
        self.inbox += leave.messages
        if leave.refusal is None:
            self._prepaid = {model} if ahead else set()
        return leave.refusal

    def close(self, outcome: Outcome) -> Result:
        return Result(outcome=outcome, entries=tuple(self.entries[self._saved :]))

    def notes(self, name: str) -> list[dict[str, JsonValue]]:
        return [entry.data for entry in self.entries if isinstance(entry, Note) and entry.name == name]

    def results(self) -> dict[str, ToolResult]:
        return {entry.call: entry for entry in self.entries if isinstance(entry, ToolResult)}

    def open_reply(self) -> Reply | None:
        """The model's latest reply, unless something has been said to it since."""
        for entry in reversed(self.entries):
            if isinstance(entry, Reply):
                return entry
            if isinstance(entry, Message) or (isinstance(entry, Note) and entry.name == DISCARDED):
                break
        return None

    def take_messages(self) -> bool:
        """Move what people have said into the conversation. Returns whether there was anything."""
        taken = {entry.letter for entry in self.entries if isinstance(entry, Message)}
        said = [
            Message(role="user", content=message.text, letter=position)
            for position, message in enumerate(self.inbox)
            if message.type == "say" and position not in taken
        ]
        self.add(*said)
        return bool(said)

    def decision(self, request: str) -> TaskMessage | None:
        return next((message for message in self.inbox if message.request == request), None)

    def _write(self, service: str, **arguments: JsonValue) -> Any:
        with self._lock:
            unsaved = self.entries[self._saved :]
            answer = self._host.call(service, entries=unsaved, **arguments)
            self._saved += len(unsaved)
            return answer

    def _masked(self, entry: Entry) -> Entry:
        mask = self._mask
        if isinstance(entry, Reply):
            calls = tuple(
                call.model_copy(update={"name": mask(call.name), "arguments": mask(call.arguments)})
                for call in entry.tool_calls
            )
            said = {"content": mask(entry.content), "reasoning": mask(entry.reasoning)}
            return entry.model_copy(update={**said, "tool_calls": calls})
        if isinstance(entry, ToolStarted):
            return entry.model_copy(update={"arguments": mask(entry.arguments)})
        if isinstance(entry, ToolResult):
            return entry.model_copy(update={"content": mask(entry.content)})
        return entry
