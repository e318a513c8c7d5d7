"""Holding a tool call until a person decides on it."""

import hashlib
import json

from tickover_store.entries import Letter
from tickover_store.outcomes import Waiting
from tickover_store.task import Request
from tickover_workers.agent.journal import Journal
from tickover_workers.tools.tool import Call, Suspend, ToolError


def require(name: str, call: Call, journal: Journal, timeout: float) -> None:
    """Return if a person approved this call with these very arguments. Otherwise wait, or tell the model."""
    shown = json.dumps([call.key, name, call.arguments], sort_keys=True)
    request = Request(id=hashlib.sha256(shown.encode()).hexdigest()[:32], tool=name, arguments=call.arguments)
    letter = journal.decision(request.id)
    if letter is None:
        reason = f"A call to {name} needs approval."
        raise Suspend(Waiting(waiting_for="approval", reason=reason, request=request, seconds=timeout))
    if letter.type != "approve":
        raise ToolError(f"{name} did not run. {refusal(letter)}")


def refusal(letter: Letter) -> str:
    """A rejection or an expiry, in words for the model."""
    if letter.type == "expired":
        return "The request expired before anyone responded."
    return "A person rejected the request" + (f": {letter.text}" if letter.text else ".")
