"""A few lines before a long payload, so that a prompt with room for only its start has the gist."""

import heapq
import re
from collections.abc import Iterator
from itertools import islice
from textwrap import shorten
from typing import Any

from tickover_store.model.text import as_text

_OUTLINE_CHARACTERS = 1_200
_VALUE_CHARACTERS = 160
_FIELDS_READ = 200
_ALERTS_CHARACTERS = 5_000
_ALERTS_LISTED = 200
_NOISE = re.compile(r"(?<!html)(?<!web)_url$|^(url|node_id|_links)$")

_Place = tuple[int, ...]


def outline(data: Any) -> list[str]:
    """The fields that are nearest the top and earliest in their object, and the length of each list."""
    chosen: list[tuple[_Place, str]] = []
    room = _OUTLINE_CHARACTERS
    waiting: list[tuple[float, _Place, str, Any]] = [(0, (), "", data)]
    while waiting and room > 0:
        cost, place, path, value = heapq.heappop(waiting)
        if not isinstance(value, dict):
            said = f"a list of {len(value):,}" if isinstance(value, list) else _brief(value)
            chosen.append((place, f"{_brief(path) or 'The payload'}: {said}"))
            room -= len(chosen[-1][1])
        step = 0 if not place else 1 if isinstance(value, list) else 0.5
        for index, (name, child) in enumerate(_children(path, value)):
            heapq.heappush(waiting, (cost + 1 + index * step, (*place, index), name, child))
    return [line for _, line in sorted(chosen)]


def alerts(batch: list[dict[str, Any]]) -> list[str]:
    """What all of Alertmanager's or Grafana's alerts share, then a line for each with what sets it apart."""
    listed = batch[:_ALERTS_LISTED]
    labels, notes = ([_facts(alert, part) for alert in listed] for part in ("labels", "annotations"))
    shared = set.intersection(*({*own, *more} for own, more in zip(labels, notes, strict=True)))
    whose = "All" if len(listed) == len(batch) else f"The first {len(listed)}"
    lines = [f"{whose} have: {', '.join(sorted(shared))[:1000]}"] if shared else []
    width = _ALERTS_CHARACTERS // len(listed)
    for alert, own, more in zip(listed, labels, notes, strict=True):
        line = f"{_brief(alert.get('status', 'alert'))}: {', '.join(f for f in own if f not in shared)}"[:400]
        detail = ", ".join(fact for fact in more if fact not in shared)
        lines.append(f"{line} {shorten(detail, max(width - len(line), 1), placeholder='…')}".rstrip(" …"))
    if unlisted := len(batch) - len(listed):
        lines.append(f"The other {unlisted:,} are only in the payload.")
    return lines


def _children(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        yield from ((f"{path}[{index}]", item) for index, item in enumerate(value[:_FIELDS_READ]))
    elif isinstance(value, dict):
        for key, item in islice(value.items(), _FIELDS_READ):
            if item not in (None, "", [], {}) and not _NOISE.search(key[-50:]):
                yield f"{path}.{key[:50]}".removeprefix("."), item


def _facts(alert: dict[str, Any], part: str) -> list[str]:
    found = alert.get(part)
    pairs = islice(found.items(), _FIELDS_READ) if isinstance(found, dict) else ()
    return [f"{_brief(name)}={_brief(value)}" for name, value in pairs]


def _brief(value: Any) -> str:
    text = as_text(value)
    return " ".join(text[:_VALUE_CHARACTERS].split()) + ("…" if len(text) > _VALUE_CHARACTERS else "")
