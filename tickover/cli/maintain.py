"""`tickover verify` and `tickover rebuild`."""

from typing import Annotated

import typer

from tickover.cli import output
from tickover.cli.options import Json
from tickover.config import connect
from tickover_store.admin import verify as verification
from tickover_store.log.projections import runner
from tickover_store.model.errors import NotFound, Refused


def verify(as_json: Json = False) -> None:
    """Replay the log and compare it with the state. It changes nothing, and the system may be running.

    The exit status is 1 if the two disagree.
    """
    report = verification.verify(connect())
    amount = f"{output.count(report.events, 'event')}, {output.count(report.tasks, 'task')}"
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
    from tickover_workers.projector.role import projections

    name, store = projection.strip().lower(), connect()
    known = projections(store)
    if name == "archive":
        raise Refused(
            "The archive is the older part of the log itself, so there is nothing to rebuild it from."
        )
    if name not in known:
        choices = ", ".join(each.name for each in known.values() if each.rebuildable)
        raise NotFound(f"There is no projection {projection[:80]!r}. Choose from: {choices}.")
    events = runner.rebuild(store, known[name])
    said = f"Rebuilt {name} from {output.count(events, 'event')}."
    output.result({"projection": name, "events": events}, as_json, said)
