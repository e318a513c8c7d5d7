"""Calls, tokens and money, by agent, model and UTC day. Every figure of what was spent comes from here."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from tickover_store.log.projections import Command, Projection, following
from tickover_store.model.event import Event
from tickover_store.model.status import Spent, UsageRow
from tickover_store.model.task import NANO
from tickover_store.model.times import to_time
from tickover_store.redis.store import Store

EVERYONE = "*"
_TOTALS = {"calls": "calls", "input_tokens": "tokens", "output_tokens": "tokens", "nano_usd": "nano_usd"}


def _apply(store: Store, batch: list[Event]) -> Iterator[Command]:
    """`rows` has each call under its agent, `flows` under each flow above it, and `days` sums of both."""
    sums: Counter[tuple[str, str]] = Counter()
    replies = [event for event in batch if event.type == "model.replied"]
    if replies and not _has_days(store):
        sums = _days_from_rows(store)
    calls = defaultdict(list)
    for event in replies:
        flows = {*event.data.get("flows", ())} - {event.agent}
        for view, name in [("rows", event.agent), *(("flows", flow) for flow in flows)]:
            calls[view, f"{event.time.date()} {name} {event.data['model']}"].append(event.data)
    for (view, row), alike in calls.items():
        for unit in (*_TOTALS, "cached_tokens"):
            amount = len(alike) if unit == "calls" else sum(data.get(unit, 0) for data in alike)
            sums[view, f"{row} {unit}"] += amount
            sums.update(_day_totals(f"{row} {unit}", amount, everyone=view == "rows"))
    for (view, field), amount in sums.items():
        yield "HINCRBY", store.keys.view("usage", view), field, amount


USAGE = Projection("usage", _apply, types=("model.replied",))


def rows(store: Store, agent: str | None = None) -> list[UsageRow]:
    """Oldest day first. A flow that is asked for by name has the calls of its steps."""
    following.catch_up(store, USAGE)
    table: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for view in ("rows", "flows") if agent else ("rows",):
        for field, amount in _fields(store, view).items():
            day, name, rest = field.split(" ", 2)
            model, _, unit = rest.rpartition(" ")
            if agent in (None, name):
                table[day, name, model][unit] += amount
    return [
        UsageRow(agent=name, model=model, day=day, usd=sums.pop("nano_usd", 0) / NANO, **sums)
        for (day, name, model), sums in sorted(table.items())
    ]


def today(store: Store, name: str = EVERYONE) -> Spent:
    """The sum of today's `rows`, without reading them all."""
    following.catch_up(store, USAGE)
    day = to_time(store.now()).date()
    fields = [f"{day} {name} {unit}" for unit in ("calls", "tokens", "nano_usd")]
    if _has_days(store):
        with store.reaching():
            found = store.redis.hmget(store.keys.view("usage", "days"), fields)
    else:
        sums = _days_from_rows(store)
        found = [sums["days", field] for field in fields]
    calls, tokens, nano = (int(value or 0) for value in found)
    return Spent(calls=calls, tokens=tokens, usd=nano / NANO)


def _has_days(store: Store) -> bool:
    """The first release kept only the rows."""
    with store.reaching():
        return bool(store.redis.exists(store.keys.view("usage", "days")))


def _days_from_rows(store: Store) -> Counter[tuple[str, str]]:
    sums: Counter[tuple[str, str]] = Counter()
    for field, amount in _fields(store, "rows").items():
        sums.update(_day_totals(field, amount, everyone=True))
    return sums


def _day_totals(field: str, amount: int, *, everyone: bool) -> dict[tuple[str, str], int]:
    day, name, *_, unit = field.split(" ")
    names = (name, EVERYONE) if everyone else (name,)
    return {("days", f"{day} {each} {_TOTALS[unit]}"): amount for each in names if unit in _TOTALS}


def _fields(store: Store, view: str) -> dict[str, int]:
    with store.reaching():
        found = store.redis.hscan_iter(store.keys.view("usage", view), count=5_000)
        return {field: int(amount) for field, amount in found}
