"""`read_signal`, which a tick is given when its prompt holds only a part of its signals."""

from collections.abc import Iterable

from tickover_store.model.entries import Entry, Message
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.llm.prompt import SIGNAL_READER, Prompt
from tickover_workers.protocol.prompts import CUT, new_signals
from tickover_workers.protocol.tools import ReadSignal


def offer_reader(context: ToolContext, journal: Iterable[Entry], sent: Prompt | None = None) -> bool:
    """Add the tool, whatever the agent's `tools`, if signals were cut. Says whether it did.

    The worker cuts them to fit the level's `context`, and what is `sent` may be cut again to fit the model.
    """
    if SIGNAL_READER in context.toolbox:
        return False
    said = (new_signals(entry.content) for entry in journal if isinstance(entry, Message))
    signals = next(filter(None, said), "")
    trimmed = sent and not any(signals in message.text for message in sent.messages)
    if not (trimmed or CUT in signals or ": id signals" in signals):
        return False

    def read_signal(id: str = "signals", offset: int = 0, find: str | None = None) -> str:
        """Read a page of a new signal that was cut short.

        Args:
            id: The signal's id. The default is all of the new signals together.
            offset: Where to start, in characters.
            find: Start instead where this text next occurs.
        """
        return context.worker.ask(ReadSignal(id.strip(), offset, find or ""))

    context.toolbox.add(from_function(read_signal, idempotent=True), free=True)
    return True
