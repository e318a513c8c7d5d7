"""One look of a probe. It asks nothing of its worker."""

import hashlib
import json
from typing import ClassVar

from pydantic import Field

from tickover_store.model.task import Value
from tickover_workers.protocol.base import Job

SHOWN_CHARACTERS = 1_500
KEPT_CHARACTERS = 2_000_000
FLOOD_LINES = 50
KINDS_OF_LINE = 30
UNREACHABLE = "unreachable"
FAILED = "failed"
MISSING = "missing"


class FileCursor(Value):
    """How far one file of a log has been read."""

    path: str
    inode: int
    offset: int
    mark: str
    """A digest of the file's first bytes and of those before `offset`, to know it under any name."""
    modified: int
    """In nanoseconds."""
    in_long_line: bool = False


class LogPlace(Value):
    """Where the next look at a log begins."""

    current: FileCursor | None = None
    """None until the log exists."""
    rotated: FileCursor | None = None
    """The file before it, to which a program writes until it opens its log again."""


class AlikeLines(Value):
    """Lines that differ only in their numbers and ids."""

    count: int
    latest: str


class LineBatch(Value):
    """Any number of a log's lines, in bounded room."""

    count: int = 0
    lines: tuple[str, ...] = ()
    """All of them, or the last one if there are more than `FLOOD_LINES`."""
    kinds: dict[str, AlikeLines] = Field(default_factory=dict)
    """The first `KINDS_OF_LINE`, by digest."""


class Observation(Value):
    """What one look saw."""

    condition: str = ""
    """The coarse part of what was seen, such as an HTTP status."""
    text: str = ""
    """At most `SHOWN_CHARACTERS`."""
    fingerprint: str
    """Differs exactly when the observation does."""
    well: bool = True
    caveat: str = ""
    """What the look could not see."""

    content: str | None = None
    """The text as lines to compare, up to `KEPT_CHARACTERS`."""
    files: dict[str, str] | None = None
    batch: LineBatch | None = None
    place: LogPlace | None = None
    former: str | None = None
    """The fingerprint that the job's `former` would have today."""

    def brief(self) -> "Observation":
        """Without the parts that may be large."""
        return self.model_copy(update=dict.fromkeys(("content", "files", "batch", "place", "former")))


class ProbeJob(Value, Job[Observation]):
    """What to look at."""

    entry: ClassVar[str] = "tickover_workers.child.probes.looks:look"

    kind: str
    target: str
    select: str | None = None
    match: str | None = None
    token_env: str | None = None
    timeout: float
    secrets: tuple[str, ...] = ()
    """The names of the variables whose values must not appear in what it sees."""
    told: str | None = None
    """The fingerprint that the agent last heard of. Content that still has it is not sent back."""
    former: Observation | None = None
    """What the agent last heard from a release that compared bytes."""
    place: LogPlace | None = None
    """None for the first look at a log."""


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def failed_observation(condition: str, why: str) -> Observation:
    """The wording of an error often varies from look to look, so it is not compared."""
    return Observation(condition=condition, text=why[:SHOWN_CHARACTERS], fingerprint=condition, well=False)
