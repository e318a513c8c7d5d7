"""The rows of a live view. Each says how many events it accounts for (`as_of`)."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tickover_store.model.entries import Delta, Entry, TaskMessage
from tickover_store.model.task import Kind, Level, Request, State, WaitingFor
from tickover_store.model.text import encode

EXCERPT_CHARACTERS = 200


class LogHead(NamedTuple):
    """Which store this is, its newest event, and its time."""

    store: str
    id: str
    seq: int
    now: int


@dataclass(frozen=True, slots=True)
class AgentRow:
    """An agent or a flow, as a live view lists it."""

    name: str
    kind: str
    paused: bool = False
    tasks: int = 0
    """How many the store keeps."""
    as_of: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class TaskRow:
    """A task, with only the start of its texts."""

    id: str
    agent: str
    kind: Kind
    order: int
    """Of submission."""
    state: State
    level: Level | None = None
    parent: str | None = None
    step: str | None = None
    input: str = ""
    output: str = ""
    error: str = ""
    reason: str = ""
    waiting_for: WaitingFor | None = None
    request: Request | None = None
    due: int | None = None
    attempts: int = 0
    children: int = 0
    calls: int = 0
    tokens: int = 0
    nano_usd: int = 0
    # A script and the event that it logs may read the clock a millisecond apart.
    created: int = field(default=0, compare=False)
    finished: int | None = field(default=None, compare=False)
    as_of: int = field(default=0, compare=False)


class TaskTail(NamedTuple):
    """What one task has recorded past a reader's place, all as of one moment."""

    state: State | None
    round: int
    """Grows when the task starts over, and its journal and inbox with it."""
    entries: list[Entry]
    more: bool
    messages: list[TaskMessage]
    deltas: list[Delta]
    streaming: bool
    """False once its deltas have expired."""
    unreadable: str | None = None
    """Why the rest of its journal, which is in the archive, cannot be read here."""


def excerpt(value: object) -> str:
    """The start of a text, or of any other value as JSON, on one line."""
    if value is None:
        return ""
    return " ".join((value if isinstance(value, str) else encode(value))[:EXCERPT_CHARACTERS].split())
