"""Commands that show what an agent's levels will do and have written: next, context and report."""

from typing import TYPE_CHECKING, Annotated

import typer

from tickover import config
from tickover.cli import output
from tickover.cli.options import AgentName, Json, LevelName, choice
from tickover.cli.output import Styled
from tickover_store.model.errors import NotFound, Refused, StoreLost
from tickover_store.model.times import to_ms, to_time

if TYPE_CHECKING:
    from tickover_schedules.definitions.agents import Agent
    from tickover_schedules.definitions.namespace import Clock
    from tickover_store.redis.store import Store


def next_(
    agent: AgentName,
    level: LevelName,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Instead of now.")] = None,
    count: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many to list.")] = 5,
    as_json: Json = False,
) -> None:
    """List a level's coming slots, leaving out those outside active hours."""
    from itertools import islice

    from tickover_schedules.scheduler.calendars import calendar
    from tickover_schedules.scheduler.timing import read_time
    from tickover_store.model.task import LEVELS

    name, store = choice(level, LEVELS, "level"), config.connect()
    clock, defined = _timetable(store, agent)
    if not defined.level(name).enabled:
        raise Refused(f"The {name} level of {agent} is turned off. Enable it under [agents.{agent}.{name}].")
    slots, now = calendar(clock, defined, name), to_time(store.now())
    first = to_ms(now if start is None else read_time(start, now, defined.timezone))
    output.listing(
        [{"time": to_time(slot)} for slot in islice(slots.coming(first), count)],
        as_json,
        {
            "time": lambda slot: slot["time"].isoformat().replace("+00:00", "Z").replace("000Z", "Z"),
            "local": lambda slot: f"{slot['time'].astimezone(slots.zone):%a %d %b %Y %H:%M:%S %Z}",
        },
        empty=f"No slot falls within its active hours, {defined.active}. Change one or the other.",
    )


def _timetable(store: "Store", agent: str) -> "tuple[Clock, Agent]":
    """As applied. Before the first `apply` it reads the file, so that a calendar can be tried out."""
    from tickover_schedules.definitions.fields import suggest
    from tickover_schedules.scheduler.catalog import Catalog

    catalog, file = Catalog(store), config.locate().file
    try:
        return catalog.definitions().clock, catalog.agent(agent)
    except StoreLost:
        if not file.is_file():
            raise
    written = config.load(file)
    if agent not in written.agents:
        raise NotFound(f"{file.name} has no agent named {agent[:80]!r}. {suggest(agent, written.agents)}")
    output.remark(f"Nothing is applied yet, so this follows {file.name}.")
    return written.clock, written.agents[agent]


def context(
    agent: AgentName,
    level: LevelName,
    full: Annotated[bool, typer.Option("--full", help="Show every message, with the instructions.")] = False,
    as_json: Json = False,
) -> None:
    """Show the history that a new tick of this level would be given now."""
    from tickover_schedules.scheduler.catalog import Catalog
    from tickover_store.model.task import LEVELS
    from tickover_workers.node.context.prompt import preview as build

    name, store = choice(level, LEVELS, "level"), config.connect()
    catalog = Catalog(store)
    preview = build(store, catalog.definitions(), agent, catalog.agent(agent), name)
    if as_json:
        shown = {"text": preview.text, "tokens": preview.tokens, "budget": preview.budget}
        messages = [message.model_dump(include={"role", "content"}) for message in preview.messages]
        return output.emit(shown | {"messages": messages} if full else shown)
    for message in preview.messages if full else ():
        output.line(Styled(f"{message.role}:", "bold"))
        output.line(message.content, end="\n\n")
    if not full:
        output.line(preview.text)
    return output.remark(f"About {preview.tokens:,} tokens of history, of a budget of {preview.budget:,}.")


def report(agent: AgentName, as_json: Json = False) -> None:
    """Show the agent's latest digest and latest report."""
    from tickover_store.agents import history, registry

    store = config.connect()
    registry.require(store, agent)
    latest = {
        "report": history.summaries(store, agent, "day", 1),
        "digest": history.summaries(store, agent, "hour", 1),
    }
    if as_json:
        described = {
            name: {"task": one.task, "time": to_time(one.time), "text": one.text, "results": one.count}
            for name, found in latest.items()
            for one in found
        }
        return output.emit({"agent": agent, "digest": None, "report": None} | described)
    for name, found in latest.items():
        for one in found:
            about = (
                f"{output.moment(to_time(one.time))}, of {output.count(one.count, 'result')}, task {one.task}"
            )
            output.line(Styled(name.capitalize(), "bold"), Styled(about, "dim"))
            output.line(one.text, end="\n\n")
        if not found:
            level = "day" if name == "report" else "hour"
            output.remark(f"No {name} yet. `tickover tick {level} --agent {agent}` asks for one now.")
    return None
