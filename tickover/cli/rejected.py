"""`tickover rejected`."""

from typing import Annotated

import typer

from tickover.cli import output
from tickover.cli.options import Json, Limit
from tickover.config import connect
from tickover_store.agents import registry
from tickover_store.tasks import intake


def rejected(
    clear: Annotated[bool, typer.Option("--clear", help="Forget them all, so `status` does too.")] = False,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Show the Celery messages that were set aside, newest first. With --json, what they held too."""
    store = connect()
    registry.version(store)
    if clear:
        count = intake.clear_rejects(store)
        output.result({"cleared": count}, as_json, f"{count:,} cleared")
        return
    output.listing(
        intake.rejects(store, limit),
        as_json,
        {
            "time": lambda reject: output.moment(reject.time),
            "id": lambda reject: reject.id,
            "reason~": lambda reject: reject.reason,
        },
        empty="No message is set aside.",
    )
