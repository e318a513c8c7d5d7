"""Holding a tool call until a person decides on it."""

import hashlib
import json

from tickover_store.model.entries import Letter
from tickover_store.model.outcomes import Waiting
from tickover_store.model.task import Request
from tickover_workers.agent.journal import Journal
from tickover_workers.agent.order import Order
from tickover_workers.tools.tool import Call, Suspend, ToolError


def check(name: str, call: Call, journal: Journal, order: Order, *, needed: bool) -> None:
    """Return if the call may run, with these very arguments. Otherwise wait, or tell the model why not.

    A rejection stands even if the tool has since been taken out of `approve`.
    """
    shown = json.dumps([call.key, name, call.arguments], sort_keys=True)
    request = Request(id=hashlib.sha256(shown.encode()).hexdigest()[:32], tool=name, arguments=call.arguments)
    letter = journal.decision(request.id)
    if letter and letter.type != "approve":
        raise ToolError(f"{name} did not run. {refusal(letter)}")
    if letter or not needed:
        return
    if order.brief.unattended:
        raise ToolError(f"{name} did not run: it needs approval, and this step may not ask for it.")
    reason, seconds = f"A call to {name} needs approval.", order.agent.approval_timeout
    raise Suspend(Waiting(waiting_for="approval", reason=reason, request=request, seconds=seconds))


def refusal(letter: Letter) -> str:
    """A rejection or an expiry, in words for the model."""
    if letter.type == "expired":
        return "The request expired before anyone responded."
    return "A person rejected the request" + (f": {letter.text}" if letter.text else ".")
