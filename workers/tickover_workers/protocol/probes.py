"""One look of a probe. It asks nothing of its worker."""

from typing import ClassVar

from tickover_store.model.task import Value
from tickover_workers.protocol.base import Job

SHOWN_CHARACTERS = 1_500
UNREACHABLE = "unreachable"
FAILED = "failed"


class Observation(Value):
    """What one look saw."""

    condition: str = ""
    """The coarse part of what was seen, such as an HTTP status."""
    text: str = ""
    fingerprint: str
    """Differs exactly when the observation does."""
    well: bool = True
    files: dict[str, str] | None = None


class ProbeJob(Value, Job[Observation]):
    """What to look at."""

    entry: ClassVar[str] = "tickover_workers.child.probes:look"

    kind: str
    target: str
    match: str | None = None
    timeout: float
    secrets: tuple[str, ...] = ()
    """The names of the variables whose values must not appear in what it sees."""
    told: str | None = None
    """The fingerprint that the agent last heard of. A listing that still has it is not sent back."""


def failed_observation(condition: str, why: str) -> Observation:
    """The wording of an error often varies from look to look, so it is not compared."""
    return Observation(condition=condition, text=why[:SHOWN_CHARACTERS], fingerprint=condition, well=False)
