"""`tickover stop` and `start`."""

from typing import Annotated

import typer

from tickover import formatting
from tickover.cli.options import Json
from tickover.operations import connect, switch
from tickover.terminal import output


def stop(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for `status` and the log.")] = "",
    now: Annotated[
        bool, typer.Option("--now", help="Kill running tasks' processes, even in the middle of a tool call.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Hold all work in the namespace, on every machine, until `tickover start`. Nothing is lost.

    No task or tick starts and no probe looks. A running task finishes the step in hand and goes back in
    line. Tasks and signals are still accepted, and the roles keep running.
    """
    state = switch.stop(connect(), reason, now=now)
    running = (
        f" {formatting.count(state.running, 'task')} will finish the step in hand." if state.running else ""
    )
    output.result(state, as_json, f"Stopped.{running} To go on: tickover start")


def start(as_json: Json = False) -> None:
    """Let a namespace that `tickover stop` has stopped work again. (`tickover up` starts the roles.)"""
    output.result(switch.start(connect()), as_json, "The namespace is not stopped now.")
