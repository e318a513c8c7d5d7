"""`remember`, `forget` and `recall`."""

from collections.abc import Iterable

from tickover_workers.tools.python import from_function
from tickover_workers.tools.scope import Scope
from tickover_workers.tools.tool import Tool


def tools(scope: Scope) -> Iterable[Tool]:
    def remember(key: str, text: str) -> str:
        """Keep a lasting fact, preference or lesson. You are shown your memory whenever you wake.

        Args:
            key: A short name, such as "deploy-window". An existing key is replaced.
            text: A few sentences that make sense alone.
        """
        kept = scope.host.call("memory.remember", key=scope.toolbox.mask(key), text=scope.toolbox.mask(text))
        return f"Remembered under {kept!r}."

    def forget(key: str) -> str:
        """Remove an entry that is wrong or no longer useful from your memory."""
        return "Forgotten." if scope.host.call("memory.forget", key=key) else "No entry has that key."

    def recall(query: str | None = None, id: str | None = None) -> str:
        """Look into your past. With no arguments, list your memory.

        Args:
            query: Words to find in your memory, reports, digests and recent results.
            id: Something to open in full: a memory's key, or any id in your history.
        """
        return str(scope.host.call("memory.recall", query=(query or "").strip(), id=(id or "").strip()))

    return [from_function(function, idempotent=True) for function in (remember, forget, recall)]
