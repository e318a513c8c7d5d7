"""One entry of the log."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tickover_store.model.errors import Invalid
from tickover_store.model.task import FINISHED, Value
from tickover_store.model.times import to_time

START = "0-0"
"""An id before every event."""

ENDINGS = frozenset(f"task.{state}" for state in FINISHED)
"""The types that tell of a task's end."""


class Event(Value):
    """One thing that happened. Its `id` orders it, and resumes a reader after it."""

    id: str
    time: datetime
    type: str
    version: int
    agent: str | None
    task: str | None
    data: dict[str, Any]
    seq: int
    """Counts the namespace's events from 1, without gaps."""


def parse(entry_id: str, fields: Mapping[str, str]) -> Event:
    """From an entry of the Redis stream."""
    return Event(
        id=entry_id,
        time=to_time(entry_id.partition("-")[0]),
        type=fields["type"],
        version=int(fields["version"]),
        agent=fields["agent"] or None,
        task=fields["task"] or None,
        data=json.loads(fields["data"]),
        seq=int(fields["seq"]),
    )


def position(event_id: str) -> tuple[int, int]:
    """An id in a form that sorts."""
    match = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", event_id)
    if not match:
        raise Invalid(f"{event_id!r} is not an event id. One looks like 1767225600000-0; 0 is the start.")
    return int(match[1]), int(match[2] or 0)


def canonical(event_id: str) -> str:
    """With both of its parts, as Redis writes it."""
    return "{}-{}".format(*position(event_id))
