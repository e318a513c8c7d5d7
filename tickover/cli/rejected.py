"""`tickover rejected`."""

from typing import Annotated

import typer

from tickover import formatting
from tickover.cli.options import Json, Limit
from tickover.operations import connect, intake
from tickover.terminal import output


def rejected(
    clear: Annotated[bool, typer.Option("--clear", help="Forget them all, so `status` does too.")] = False,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Show the Celery messages that were set aside, newest first. With --json, what they held too."""
    store = connect()
    if clear:
        count = intake.clear_rejected(store)
        output.result({"cleared": count}, as_json, f"{count:,} cleared")
        return
    output.listing(
        intake.rejected(store, limit),
        as_json,
        {
            "time": lambda reject: formatting.moment(reject.time),
            "id": lambda reject: reject.id,
            "reason~": lambda reject: reject.reason,
        },
        empty="No message is set aside.",
    )
