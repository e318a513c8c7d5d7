"""One task's conversation, as a fold of its journal, its mail and its token stream.

The journal holds the replies and tool calls that the log does, and also the prompt. It can be read without
passing other tasks' events, and it outlasts the trimming of the log.
"""

import json
from dataclasses import dataclass, replace
from typing import Literal

from tickover_store.deltas import Delta
from tickover_store.entries import Called, Entry, Letter, Message, Note, Reply, Returned
from tickover_store.event import START
from tickover_store.overview import Tail
from tickover_store.store import encode
from tickover_store.task import State

LONGEST = 16_000
"""Characters that are kept of any one text."""


@dataclass(frozen=True)
class Said:
    role: Literal["system", "user", "person", "assistant", "notice"]
    text: str
    reasoning: str = ""
    by: str = ""


@dataclass(frozen=True)
class Card:
    name: str
    arguments: str = ""
    status: Literal["asked", "running", "done", "failed"] = "asked"
    result: str = ""


Block = Said | Card


@dataclass(frozen=True)
class Draft:
    """A reply that is still being written."""

    stream: str
    position: int
    text: str = ""
    reasoning: str = ""


class Conversation:
    def __init__(self, task: str, round: int = 0) -> None:
        self.task = task
        self.round = round
        self.state: State | None = None
        self.blocks: list[Block] = []
        self.letters: list[Letter] = []
        self.entries = 0
        self.delta = START
        self._draft: Draft | None = None
        self._replied = -1
        self._read: set[int] = set()
        self._cards: dict[str, int] = {}
        self._announced: set[str] = set()

    @property
    def draft(self) -> Draft | None:
        unfinished = self._draft and self._draft.position > self._replied and self.state == "running"
        return self._draft if unfinished else None

    @property
    def unread(self) -> list[Letter]:
        """Messages that the model has yet to be shown."""
        return [one for n, one in enumerate(self.letters) if one.type == "say" and n not in self._read]

    def extend(self, tail: Tail) -> None:
        self.state = tail.state
        self.letters += tail.letters
        for entry in tail.entries:
            self.add(entry)
        for delta in tail.deltas:
            self.write(delta)
        if not tail.streaming:
            self._draft = None

    def write(self, delta: Delta) -> None:
        draft = self._draft
        if draft is None or draft.stream != delta.stream:
            draft = Draft(delta.stream, delta.position)
        text, reasoning = draft.text + delta.text, draft.reasoning + delta.reasoning
        self._draft = replace(draft, text=text[-LONGEST:], reasoning=reasoning[-LONGEST:])
        self.delta = delta.id

    def add(self, entry: Entry) -> None:
        match entry:
            case Message(letter=int(position)):
                self._read.add(position)
                by = self.letters[position].by if position < len(self.letters) else None
                self.blocks.append(Said("person", _cut(entry.content), by=by or ""))
            case Message():
                self.blocks.append(Said(entry.role, _cut(entry.content)))
            case Reply():
                self._reply(entry)
            case Called():
                card = self._card(entry.call, entry.name)
                status = "running" if card.status == "asked" else card.status
                self._put(entry.call, replace(card, arguments=_cut(encode(entry.arguments)), status=status))
            case Returned():
                card = replace(self._card(entry.call, entry.name), result=_cut(entry.content))
                self._put(entry.call, replace(card, status="failed" if _failed(entry) else "done"))
            case Note(name="relayed"):
                self._relayed(entry)
        self.entries += 1

    def _reply(self, reply: Reply) -> None:
        self._replied = self.entries
        if reply.content or reply.reasoning or not reply.tool_calls:
            self.blocks.append(Said("assistant", _cut(reply.content), _cut(reply.reasoning)))
        for call in reply.tool_calls:
            if call.id in self._announced:  # a later reply uses the id again, for another call
                del self._cards[call.id]
            self._announced.add(call.id)
            card = self._card(call.id, call.name)
            self._put(call.id, replace(card, arguments=card.arguments or _cut(call.arguments)))

    def _card(self, call: str, name: str) -> Card:
        if call not in self._cards:
            self._cards[call] = len(self.blocks)
            self.blocks.append(Card(name))
        card = self.blocks[self._cards[call]]
        assert isinstance(card, Card)
        return card

    def _put(self, call: str, card: Card) -> None:
        self.blocks[self._cards[call]] = card

    def _relayed(self, note: Note) -> None:
        """An event of a flow's runner. Its pieces of text join up until any other event comes between."""
        if note.event not in ("agent_message", "reasoning"):
            self.blocks.append(Said("notice", _cut(encode(note.data)), by=note.event or ""))
            return
        said = Said("assistant", "", by=str(note.data.get("agent") or ""))
        last = self.blocks[-1] if self.blocks else None
        if (
            isinstance(last, Said)
            and (last.role, last.by) == (said.role, said.by)
            and len(last.text) < LONGEST
        ):
            said = last
            self.blocks.pop()
        piece = _cut(str(note.data.get("text") or ""))
        if note.event == "reasoning":
            self.blocks.append(replace(said, reasoning=(said.reasoning + piece)[-LONGEST:]))
        else:
            self.blocks.append(replace(said, text=said.text + piece))


def _cut(text: str) -> str:
    if len(text) <= LONGEST:
        return text
    return f"{text[:LONGEST]}\n[{len(text) - LONGEST:,} more characters; `tickover show --full` has them]"


def _failed(result: Returned) -> bool:
    """Many tools report failure in their result, and do not raise."""
    if not result.ok or not result.content.lstrip().startswith("{"):
        return not result.ok
    try:
        value = json.loads(result.content)
    except (ValueError, RecursionError):
        return False
    verdicts = [value[name] for name in ("success", "ok") if isinstance(value.get(name), bool)]
    return not all(verdicts) if verdicts else bool(value.get("error"))
