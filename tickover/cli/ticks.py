"""`tickover tick` and `tickover ticks`."""

from datetime import datetime
from typing import Annotated

import typer

from tickover.cli import output, waiting
from tickover.cli.options import AgentName, Json, LevelName, Limit, choice
from tickover.config import connect
from tickover_store import agents
from tickover_store.errors import NotFound
from tickover_store.task import LEVELS
from tickover_store.ticks import run_now


def tick(
    level: Annotated[str, typer.Argument(metavar="LEVEL", help="second, minute, hour or day.")],
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="AGENT", help="Only this agent. Default: all that are not paused."),
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the results, and print them.")] = False,
    as_json: Json = False,
) -> None:
    """Run a level now, between its slots, whether or not it has work. Prints each tick's task."""
    wanted = choice(level, LEVELS, "level")
    store = connect()
    if agent:
        names = [agent]
    else:
        names = [each.name for each in agents.listing(store) if wanted in each.levels and not each.paused]
    if not names:
        raise NotFound(f"No agent that is not paused runs a model at the {wanted} level.")
    started = [run_now(store, name, wanted) for name in names]
    fine = True
    for task in started:
        try:
            waiting.report(store, task, wait, as_json)
        except typer.Exit:
            fine = False
    if not fine:
        raise typer.Exit(1)


def ticks(agent: AgentName, level: LevelName, limit: Limit = 50, as_json: Json = False) -> None:
    """Account for every slot of a level, oldest first: it ran, or it was absorbed for a reason."""
    from tickover_schedules.catalog import Catalog

    from tickover_schedules import timeline

    wanted = choice(level, LEVELS, "level")
    store = connect()
    output.listing(
        timeline.slots(store, Catalog(store), agent, wanted, limit),
        as_json,
        {
            "first": lambda slots: _instant(slots.first),
            "last": lambda slots: _instant(slots.last) if slots.count > 1 else None,
            ">slots": lambda slots: f"{slots.count:,}",
            "outcome": lambda slots: output.Styled(slots.outcome, "green" if slots.task else "dim"),
            "reason": lambda slots: slots.reason,
            "task": lambda slots: slots.task,
        },
        empty=f"{agent} has had no {wanted} slot yet.",
    )


def _instant(time: datetime) -> str:
    """A fast clock has several slots in a second."""
    fraction = f".{time.microsecond // 1000:03}" if time.microsecond else ""
    return output.moment(time).replace("Z", f"{fraction}Z")
