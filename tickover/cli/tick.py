"""`tickover tick`."""

from typing import Annotated

import typer

from tickover.cli import waiting
from tickover.cli.options import Json, choice
from tickover.operations import agents, connect
from tickover_store.model.task import LEVELS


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
    fine = True
    for task in agents.tick(store, wanted, agent):
        try:
            waiting.report(store, task, wait, as_json)
        except typer.Exit:
            fine = False
    if not fine:
        raise typer.Exit(1)
