"""Holding a tool call until a person decides on it."""

import hashlib
import json

from tickover_store.model.outcomes import Waiting
from tickover_store.model.task import Request
from tickover_workers.child.agent.journal import Journal
from tickover_workers.child.tools.tool import Call, Suspend, ToolError, refusal
from tickover_workers.protocol.agent import AgentJob


def check(name: str, call: Call, journal: Journal, job: AgentJob, *, needed: bool) -> None:
    """Return if the call may run, with these very arguments. Otherwise wait, or tell the model why not.

    A rejection stands even if the tool has since been taken out of `approve`.
    """
    shown = json.dumps([call.key, name, call.arguments], sort_keys=True)
    request = Request(id=hashlib.sha256(shown.encode()).hexdigest()[:32], tool=name, arguments=call.arguments)
    message = journal.decision(request.id)
    if message and message.type != "approve":
        raise ToolError(f"{name} did not run. {refusal(message)}")
    if message or not needed:
        return
    if job.options.unattended:
        raise ToolError(f"{name} did not run: it needs approval, and this step may not ask for it.")
    reason, seconds = f"A call to {name} needs approval.", job.agent.approval_timeout
    raise Suspend(Waiting(waiting_for="approval", reason=reason, request=request, seconds=seconds))
