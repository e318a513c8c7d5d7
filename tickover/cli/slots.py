"""`tickover ticks` and `tickover next`: a level's past and coming slots."""

from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from tickover import formatting
from tickover.cli.options import AgentName, Json, LevelName, Limit, choice
from tickover.config.settings import locate
from tickover.operations import connect, slots
from tickover.terminal import output
from tickover_store.model.task import LEVELS


def next_(
    agent: AgentName,
    level: LevelName,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Instead of now.")] = None,
    count: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many to list.")] = 5,
    as_json: Json = False,
) -> None:
    """List a level's coming slots, leaving out those outside active hours."""
    wanted, file = choice(level, LEVELS, "level"), locate().file
    times, defined, applied = slots.coming(connect(), agent, wanted, count, start=start, file=file)
    if not applied:
        output.remark(f"Nothing is applied yet, so this follows {file.name}.")
    zone = ZoneInfo(defined.timezone)
    output.listing(
        [{"time": time} for time in times],
        as_json,
        {
            "time": lambda slot: slot["time"].isoformat().replace("+00:00", "Z").replace("000Z", "Z"),
            "local": lambda slot: f"{slot['time'].astimezone(zone):%a %d %b %Y %H:%M:%S %Z}",
        },
        empty=f"No slot falls within its active hours, {defined.active}. Change one or the other.",
    )


def ticks(agent: AgentName, level: LevelName, limit: Limit = 50, as_json: Json = False) -> None:
    """Account for every slot of a level, oldest first: it ran, or it was absorbed for a reason."""
    wanted = choice(level, LEVELS, "level")
    output.listing(
        slots.past(connect(), agent, wanted, limit),
        as_json,
        {
            "first": lambda row: _instant(row.first),
            "last": lambda row: _instant(row.last) if row.count > 1 else None,
            ">slots": lambda row: f"{row.count:,}",
            "outcome": lambda row: output.Styled(row.outcome, "green" if row.task else "dim"),
            "reason": lambda row: row.reason,
            "task": lambda row: row.task,
        },
        empty=f"{agent} has had no {wanted} slot yet.",
    )


def _instant(time: datetime) -> str:
    """A fast clock has several slots in a second."""
    fraction = f".{time.microsecond // 1000:03}" if time.microsecond else ""
    return formatting.moment(time).replace("Z", f"{fraction}Z")
