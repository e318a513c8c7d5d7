"""The stop switch of a namespace."""

from datetime import datetime

from tickover_store.model.task import Value


class StopSwitch(Value):
    """Whether the namespace is stopped and, if so, by whom and why."""

    stopped: bool
    since: datetime | None = None
    by: str | None = None
    reason: str = ""
    running: int = 0
    """How many tasks are still finishing the step that they had in hand."""

    def explained(self) -> str:
        who = f" by {self.by}" if self.by else ""
        why = f" ({self.reason})" if self.reason else ""
        return f"The namespace was stopped{who} at {self.since:%Y-%m-%dT%H:%M:%SZ}{why}, so no task starts."
