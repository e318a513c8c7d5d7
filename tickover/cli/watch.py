"""`tickover watch`."""

import sys
from typing import Annotated

import typer

from tickover import live
from tickover.live import outline
from tickover.live.feed import Feed
from tickover.operations import Store, connect
from tickover.terminal import output
from tickover_store.model.errors import Invalid

Once = Annotated[bool, typer.Option("--json", help="Print the tree's lines once, one object for each.")]


def watch(as_json: Once = False) -> None:
    """See what every agent is thinking, doing and spending, and step in. `?` lists the keys."""
    if as_json:
        _print(connect())
    elif sys.stdin.isatty() and sys.stdout.isatty():
        live.watch(connect(via="watch"))
    else:
        raise Invalid(
            "The live view needs a terminal. In a script, use `--json` or `tickover events --follow`."
        )


def _print(store: Store) -> None:

    feed = Feed(store)
    feed.step()
    for line in outline.lines(feed.board, outline.Shape()):
        if line.kind == "agent" and line.agent:
            output.emit(
                {"agent": line.agent.name, "task": None, "parent": None, "state": None, "error": None}
            )
        elif line.kind == "task" and (task := line.task):
            where = {"agent": task.agent, "task": task.id, "parent": task.parent}
            output.emit(where | {"state": task.state, "error": task.error or None})
