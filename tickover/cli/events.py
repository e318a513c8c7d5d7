"""`tickover events`."""

import shutil
import sys
from typing import Annotated

import typer

from tickover import formatting
from tickover.cli.hints import doubt_agent
from tickover.cli.options import AgentFilter, Json, Limit
from tickover.operations import connect
from tickover.operations import events as log
from tickover.terminal import output, wording
from tickover.terminal.output import Styled
from tickover_store.model.event import Event

_TROUBLE = ("failed", "failing", "down", "exhausted", "set_aside")


def events(
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on with new events as they come.")
    ] = False,
    after: Annotated[
        str | None, typer.Option(metavar="ID", help="Start after this event's `id`; 0 is the very start.")
    ] = None,
    agent: AgentFilter = None,
    task: Annotated[str | None, typer.Option(metavar="ID", help="Only this task's.")] = None,
    kind: Annotated[
        str | None,
        typer.Option("--type", metavar="TYPE", help="Only this type, like task.failed or 'tool.*'."),
    ] = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Print the log, oldest first: the latest events, or the first after an id. The archive is included."""
    pattern = kind and kind.strip().lower()
    store = connect()
    feed = log.read(store, after=after, agent=agent, task=task, type=pattern, limit=limit, follow=follow)
    width, event = 0, None
    for event in filter(None, feed):
        if as_json:
            output.emit(event)
        else:
            width = max(width, len(event.agent or "-"), 8)
            _print(event, width)
    if event is None and not as_json:
        output.remark("No event matches.")
    if event is None:
        doubt_agent(store, agent)


def _print(event: Event, agent_width: int) -> None:
    ending = event.type.rpartition(".")[2]
    cells = [
        Styled(formatting.moment(event.time), "dim"),
        Styled(event.type.ljust(16), "red" if ending in _TROUBLE else output.state(ending).style),
        Styled((event.agent or "-").ljust(agent_width), ""),
        Styled((event.task or "-").ljust(16), "dim"),
    ]
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else 240
    room = columns - sum(len(str(cell.text)) + 1 for cell in cells)
    output.line(*cells, output.brief(wording.happened(event), max(room, 14)))
