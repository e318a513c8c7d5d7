"""Choosing many tasks at once, and what came of acting on them."""

from pydantic import AwareDatetime, ConfigDict, Field

from tickover_store.model.task import Kind, State, Value


class TaskFilter(Value):
    """A task is chosen if it meets every condition that is given."""

    model_config = ConfigDict(extra="forbid")  # a misspelt condition would choose too many

    agent: str | None = None
    states: tuple[State, ...] = ()
    kind: Kind | None = None
    error: str | None = None
    """An error's code, or words from its message or from the reason for a wait, in any letter case."""
    since: AwareDatetime | None = None
    """Times are compared with when a task ended or, if it has not, with when it was submitted."""
    before: AwareDatetime | None = None


class BulkResult(Value):
    """What a bulk cancel or requeue did or, in a dry run, would do."""

    tasks: list[str]
    """Their ids."""
    skipped: dict[str, str] = Field(default_factory=dict)
    """By id, why a task that was chosen was left as it was."""
    dry_run: bool = False
