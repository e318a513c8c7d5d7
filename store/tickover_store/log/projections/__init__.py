"""Views of the log. A projection is a function from events to Redis commands; `runner` commits them."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass

from tickover_store.model.event import Event
from tickover_store.redis.store import Store

Command = Sequence[str | int]

NAMES = ("status", "usage", "timeline", "deliveries", "results")
"""The projections that every projector runs. `archive` joins them where there is one."""


@dataclass(frozen=True)
class Projection:
    """A named function from a batch of events to the Redis commands that record them."""

    name: str
    apply: Callable[[Store, list[Event]], Iterable[Command]]
    """May run twice for the same events, but the commands of only one run are committed."""
    rebuildable: bool = True
    """False if it acts outside Redis. A rebuildable one writes only keys made by `keys.view(name, ...)`."""
    types: Container[str] | None = None
    """The only events that it needs, so that most others are not parsed. It must still skip those it gets."""
