"""Holds a file's change back until the file is whole. Pure."""

from collections.abc import Mapping

from tickover_store.model.task import Value

_PATIENCE = 20
"""In multiples of `stable`: how long a file may be written to before the agent hears that it is."""
_LONGEST_SILENCE = 3_600_000


class Arrival(Value):
    """A file that differs from what the agent was told. Times are in milliseconds."""

    about: str | None
    """Its size and time, or None if it is gone."""
    began: int
    changed: int
    mentioned: int = 0
    """When the agent last heard that it is still being written."""


def track(
    known: Mapping[str, Arrival], told: Mapping[str, str], listing: Mapping[str, str], now: int
) -> dict[str, Arrival]:
    arrivals = {}
    for name in told.keys() | listing.keys():
        if (about := listing.get(name)) != told.get(name):
            last = known.get(name) or Arrival(about=about, began=now, changed=now)
            same = last.about == about
            arrivals[name] = last if same else last.model_copy(update={"about": about, "changed": now})
    return arrivals


def unfinished(arrivals: Mapping[str, Arrival], now: int, stable: int) -> dict[str, Arrival]:
    return {name: arrival for name, arrival in arrivals.items() if now - arrival.changed < stable}


def whole(
    told: Mapping[str, str], listing: Mapping[str, str], writing: Mapping[str, Arrival]
) -> dict[str, str]:
    """The listing, with each file that is being written as the agent last heard of it."""
    finished = {name: about for name, about in listing.items() if name not in writing}
    return finished | {name: told[name] for name in writing if name in told}


def overdue(writing: Mapping[str, Arrival], now: int, stable: int) -> dict[str, Arrival]:
    """Those to mention now, marked as mentioned. A file that never rests is mentioned ever more rarely."""
    found = {}
    for name, arrival in writing.items():
        last = arrival.mentioned or arrival.began
        if now - last >= max(_PATIENCE * stable, min(2 * (last - arrival.began), _LONGEST_SILENCE)):
            found[name] = arrival.model_copy(update={"mentioned": now})
    return found


def soon_whole(writing: Mapping[str, Arrival]) -> bool:
    """Whether it is worth looking again before the probe is due."""
    return any(not arrival.mentioned for arrival in writing.values())
