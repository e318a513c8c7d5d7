"""An agent's notices to people."""

from tickover_store.model import limits
from tickover_store.model.entries import Note
from tickover_workers.attempts.run import Run
from tickover_workers.services import service


@service
def notify(run: Run, key: str, text: str) -> None:
    """Logged through the journal, so a call that runs again sends nothing twice."""
    limits.check_size("notice", text, limits.SIGNAL_BYTES)
    name = f"notified {key}"
    if not any(isinstance(entry, Note) and entry.name == name for entry in run.journal):
        run.record(Note(name=name, data={"text": text, "level": run.task.level}, event="agent.notified"))
