"""Holding a tool call until a person decides on it."""

import hashlib
import json

from pydantic import JsonValue

from tickover_store.model.outcomes import Waiting
from tickover_store.model.task import Request
from tickover_workers.child.agent.journal import Journal
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.tool import Call, Suspend, Tool, ToolError, refusal
from tickover_workers.protocol.agent import AgentJob
from tickover_workers.protocol.tools import FindWaitingCall

_CALL_PART = 24
"""So many digits of a request's id stand for the call, and the other eight for the tool's defaults."""


def check(tool: Tool, call: Call, journal: Journal, job: AgentJob, context: ToolContext) -> None:
    """Return if the call may run, with these very arguments. Otherwise wait, or tell the model why not.

    A rejection stands even if the tool has since been changed, or taken out of `approve`.
    """
    defaults = context.toolbox.mask(_defaults(tool, call))
    bare = _digest([call.key, tool.name, call.arguments])  # the whole id, if the first release asked
    id = bare[:_CALL_PART] + _digest(defaults)[_CALL_PART:]
    decisions = [each for each in journal.inbox if (each.request or "").startswith(bare[:_CALL_PART])]
    if against := next((each for each in decisions if each.type != "approve"), None):
        raise ToolError(f"{tool.name} did not run. {refusal(against)}")
    if any(each.request in (id, bare) for each in decisions) or not context.toolbox.needs_approval(tool.name):
        return
    if job.options.unattended:
        raise ToolError(f"{tool.name} did not run: it needs approval, and this step may not ask for it.")
    if job.task.kind == "tick" and (first := context.worker.ask(FindWaitingCall(tool.name, call.arguments))):
        raise ToolError(
            f"{tool.name} has not run yet. The same call already waits for a person's approval in task "
            f"{first}, and runs there once it is approved. Do not ask again."
        )
    again = " again, since the tool's parameters have changed" if decisions else ""
    raise Suspend(
        Waiting(
            waiting_for="approval",
            reason=f"A call to {tool.name} needs approval{again}.",
            request=Request(id=id, tool=tool.name, arguments=call.arguments, defaults=defaults),
            seconds=job.agent.approval_timeout,
        )
    )


def _defaults(tool: Tool, call: Call) -> dict[str, JsonValue]:
    """Null where the schema does not say."""
    properties = tool.parameters.get("properties")
    return {
        name: schema.get("default") if isinstance(schema, dict) else None
        for name, schema in (properties.items() if isinstance(properties, dict) else ())
        if name not in call.arguments
    }


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
