"""`tickover status`."""

import typer

from tickover import formatting
from tickover.cli.options import Json
from tickover.operations import connect, monitoring
from tickover.terminal import output
from tickover.terminal.output import Styled
from tickover_store.model.status import Status, WorkerInfo


def status(as_json: Json = False) -> None:
    """Say whether the system is healthy, and if not, why. The exit status is 1 if it is not."""
    found = monitoring.status(connect())
    if as_json:
        output.emit(found)
    else:
        _print(found)
    if not found.healthy:
        raise typer.Exit(1)


def _print(found: Status) -> None:
    output.line(Styled("Healthy.", "green") if found.healthy else Styled("Not healthy:", "red"))
    for problem in found.problems:
        output.hanging(Styled("  -", "red"), problem)
    if not found.projections:  # there is no store to describe
        return
    output.line()
    behind = [
        f"{each.name} is {formatting.count(each.lag, 'event')} behind"
        for each in found.projections
        if each.lag
    ]
    counts = [f"{count:,} {state}" for state, count in found.tasks.items() if count]
    output.fields(
        {
            "tasks": ", ".join(counts) or "none",
            "workers": "\n".join(map(_worker, found.workers)) or "none",
            "projections": "\n".join(behind) or "up to date",
        }
    )


def _worker(worker: WorkerInfo) -> str:
    load = f"{worker.running} of {worker.concurrency} slots busy" if worker.concurrency else "stopping"
    return f"{worker.host}, pid {worker.pid}, queue {worker.queue}: {load}"
