"""Calls, tokens and money, by agent, model and UTC day."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from tickover_store.log.projections import Command, Projection, following
from tickover_store.model.event import Event
from tickover_store.model.status import UsageRow
from tickover_store.model.task import NANO
from tickover_store.redis.store import Store


def _apply(store: Store, batch: list[Event]) -> Iterator[Command]:
    sums: Counter[str] = Counter()
    for event in batch:
        if event.type == "model.replied":
            row = f"{event.time.date()} {event.agent} {event.data['model']}"
            sums[f"{row} calls"] += 1
            for unit in ("input_tokens", "cached_tokens", "output_tokens", "nano_usd"):
                sums[f"{row} {unit}"] += event.data.get(unit, 0)
    for field, amount in sums.items():
        yield "HINCRBY", store.keys.view("usage", "rows"), field, amount


USAGE = Projection("usage", _apply)


def rows(store: Store, agent: str | None = None) -> list[UsageRow]:
    """Oldest day first."""
    following.catch_up(store, USAGE)
    table: defaultdict[tuple[str, str, str], dict[str, int]] = defaultdict(dict)
    with store.reaching():
        for field, amount in store.redis.hscan_iter(store.keys.view("usage", "rows"), count=5_000):
            day, name, rest = field.split(" ", 2)
            model, _, unit = rest.rpartition(" ")
            if agent in (None, name):
                table[day, name, model][unit] = int(amount)
    return [
        UsageRow(agent=name, model=model, day=day, usd=sums.pop("nano_usd", 0) / NANO, **sums)
        for (day, name, model), sums in sorted(table.items())
    ]
