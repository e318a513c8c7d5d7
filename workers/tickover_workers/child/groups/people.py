"""Asking and telling people."""

from collections.abc import Iterable
from dataclasses import replace

from tickover_store.model.outcomes import Waiting
from tickover_store.model.task import Request
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.tool import Call, Suspend, Tool, ToolError, refusal
from tickover_workers.protocol.tools import Notify


def tools(context: ToolContext) -> Iterable[Tool]:
    def ask_human(call: Call, question: str) -> str:
        """Ask a person, and wait for the answer, which may take hours. Ask only what you cannot find out."""
        if not question.strip():
            raise ToolError("The question is empty.")
        if call.answer is None:
            request = Request(id=call.key, question=question)
            seconds = context.agent.approval_timeout
            raise Suspend(
                Waiting(waiting_for="answer", reason=question[:200], request=request, seconds=seconds)
            )
        if call.answer.type != "answer":
            raise ToolError(refusal(call.answer))
        return call.answer.text

    def notify(call: Call, text: str) -> str:
        """Tell the people who look after you something that cannot wait for your final reply."""
        if not text.strip():
            raise ToolError("The text is empty.")
        context.worker.ask(Notify(call.key, context.toolbox.mask(text)))
        sinks = context.agent.level(context.task.level or "minute").deliver
        reaches = context.agent.deliver if sinks is None else sinks
        return "Queued for delivery." if reaches else "Logged, but nobody is set up to receive it."

    return [
        replace(from_function(ask_human, idempotent=True), waits=True),
        from_function(notify, idempotent=True),
    ]
