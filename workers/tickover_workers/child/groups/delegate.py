"""Handing work to another agent or a flow."""

from collections.abc import Iterable
from dataclasses import replace

from pydantic import JsonValue

from tickover_store.model.outcomes import Waiting
from tickover_store.model.task import FINISHED
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.tool import Call, Suspend, Tool, ToolError
from tickover_workers.protocol.tools import Delegate


def tools(context: ToolContext) -> Iterable[Tool]:
    def delegate(call: Call, agent: str, text: str) -> JsonValue:
        """Runs again each time a child ends, and finds the same child by its key.

        Args:
            text: Everything that it needs to know. It will not see this conversation.
        """
        child = context.worker.ask(Delegate(call.key, agent, text))
        if child.state not in FINISHED:
            raise Suspend(Waiting(waiting_for="children", reason=f"It delegated task {child.id} to {agent}."))
        if child.error:
            raise ToolError(f"Task {child.id} of {agent} ended as {child.state}: {child.error.message}")
        return child.output

    description = (
        "Hand a task to another agent and wait for its result. Calls in the same turn run side by side. "
        f"You may delegate to: {', '.join(context.agent.delegates) or 'nobody'}."
    )
    return [replace(from_function(delegate, description=description, idempotent=True), waits=True)]
