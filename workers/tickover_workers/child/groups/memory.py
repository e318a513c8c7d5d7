"""`remember`, `forget` and `recall`."""

from collections.abc import Iterable

from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.tool import Tool
from tickover_workers.protocol.tools import Forget, Remember, SearchPast


def tools(context: ToolContext) -> Iterable[Tool]:
    def remember(key: str, text: str) -> str:
        """Keep a lasting fact, preference or lesson. You are shown your memory whenever you wake.

        Args:
            key: A short name, such as "deploy-window". An existing key is replaced.
            text: A few sentences that make sense alone.
        """
        kept = context.worker.ask(Remember(context.toolbox.mask(key), context.toolbox.mask(text)))
        return f"Remembered under {kept!r}."

    def forget(key: str) -> str:
        """Remove an entry that is wrong or no longer useful from your memory."""
        return "Forgotten." if context.worker.ask(Forget(key)) else "No entry has that key."

    def recall(query: str | None = None, id: str | None = None) -> str:
        """Look into your past. With no arguments, list your memory.

        Args:
            query: Words to find in your memory, reports, digests and recent results.
            id: Something to open in full: a memory's key, or any id in your history.
        """
        return context.worker.ask(SearchPast(query=(query or "").strip(), id=(id or "").strip()))

    return [from_function(function, idempotent=True) for function in (remember, forget, recall)]
