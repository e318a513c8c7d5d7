"""`tickover deliveries`."""

from typing import Annotated

import typer

from tickover import formatting
from tickover.cli.options import AgentFilter, Json, Limit, choice
from tickover.operations import connect
from tickover.operations import deliveries as outbox
from tickover.terminal import output
from tickover_store.model.delivery import DELIVERY_STATES
from tickover_store.model.errors import Invalid

_STYLES = {"delivered": "green", "pending": "yellow", "failed": "red", "quiet": "dim", "discarded": "dim"}


def deliveries(
    sink: Annotated[str | None, typer.Option("--sink", metavar="SINK", help="Only this sink's.")] = None,
    agent: AgentFilter = None,
    state: Annotated[
        str | None, typer.Option("--state", metavar="STATE", help=f"One of: {', '.join(DELIVERY_STATES)}.")
    ] = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Send the pending and failed ones again now.")
    ] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Give up the pending and failed ones.")] = False,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Show what was sent to sinks and what is still owed, newest first."""
    wanted = choice(state, DELIVERY_STATES, "state") if state else None
    if retry and discard:
        raise Invalid("A delivery is either retried or discarded. Choose one.")
    store = connect()
    if retry or discard:
        count = outbox.revise(store, sink=sink, agent=agent, state=wanted, discard=discard)
        verb = "discarded" if discard else "retried"
        output.result({verb: count}, as_json, f"{count:,} {verb}")
        return
    output.listing(
        outbox.find(store, sink=sink, agent=agent, state=wanted, limit=limit),
        as_json,
        {
            "id": lambda delivery: delivery.id,
            "created": lambda delivery: formatting.moment(delivery.created),
            "sink": lambda delivery: delivery.sink,
            "agent": lambda delivery: delivery.agent,
            "type": lambda delivery: delivery.type,
            "state": lambda delivery: output.Styled(delivery.state, _STYLES[delivery.state]),
            ">tries": lambda delivery: delivery.attempts,
            "detail~": lambda delivery: delivery.error or delivery.data["text"],
        },
        empty="No deliveries. An agent's `deliver` names the sinks that get its results.",
    )
