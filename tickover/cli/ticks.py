"""`tickover tick` and `tickover ticks`."""

from datetime import datetime
from typing import Annotated

import typer

from tickover.cli import output, waiting
from tickover.cli.options import AgentName, Json, LevelName, Limit, choice
from tickover.config import connect
from tickover_store.agents import registry
from tickover_store.agents.ticks import run_now
from tickover_store.model.errors import NotFound, Refused, TickoverError
from tickover_store.model.task import LEVELS, Level, Task
from tickover_store.redis.store import Store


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
    started = [run_now(store, agent, wanted)] if agent else _run_all(store, wanted)
    fine = True
    for task in started:
        try:
            waiting.report(store, task, wait, as_json)
        except typer.Exit:
            fine = False
    if not fine:
        raise typer.Exit(1)


def _run_all(store: Store, level: Level) -> list[Task]:
    started = []
    refusal: TickoverError = NotFound(f"Every agent is paused, or has its {level} level off.")
    for agent in registry.listing(store):
        if level in agent.levels and not agent.paused:
            try:
                started.append(run_now(store, agent.name, level))
            except Refused as error:  # such as a second level without a prompt
                refusal = error
    if not started:
        raise refusal
    return started


def ticks(agent: AgentName, level: LevelName, limit: Limit = 50, as_json: Json = False) -> None:
    """Account for every slot of a level, oldest first: it ran, or it was absorbed for a reason."""
    from tickover_schedules.scheduler import timeline
    from tickover_schedules.scheduler.catalog import Catalog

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
