"""`tickover verify` and `tickover rebuild`."""

from typing import Annotated

import typer

from tickover import formatting
from tickover.cli.options import Json
from tickover.operations import connect, maintenance
from tickover.terminal import output


def verify(as_json: Json = False) -> None:
    """Replay the log and compare it with the state. It changes nothing, and the system may be running.

    The exit status is 1 if the two disagree.
    """
    report = maintenance.verify(connect())
    amount = f"{formatting.count(report.events, 'event')}, {formatting.count(report.tasks, 'task')}"
    verdict = f"The log and the state {'agree' if report.ok else 'disagree'} ({amount})."
    problems = "".join(f"\n  - {problem}" for problem in report.problems)
    output.result(report, as_json, output.Styled(verdict + problems, "green" if report.ok else "red"))
    if not report.ok:
        raise typer.Exit(1)


def rebuild(
    projection: Annotated[str, typer.Argument(metavar="PROJECTION", help="status, usage or timeline.")],
    as_json: Json = False,
) -> None:
    """Delete what a projection has written, and replay the whole log into it."""
    name = projection.strip().lower()
    events = maintenance.rebuild(connect(), projection)
    said = f"Rebuilt {name} from {formatting.count(events, 'event')}."
    output.result({"projection": name, "events": events}, as_json, said)
