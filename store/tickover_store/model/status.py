"""What operators read of a namespace: its workers, its health and its spending."""

from collections.abc import Sequence
from datetime import datetime

from tickover_store.model.task import Usage, Value


class WorkerIdentity(Value):
    name: str
    host: str
    pid: int
    queue: str


class WorkerInfo(WorkerIdentity):
    concurrency: int
    """0 while it is stopping."""
    running: int
    seen: datetime


class ProjectionLag(Value):
    name: str
    lag: int
    """Events that it has yet to handle."""


class Status(Value):
    healthy: bool
    problems: list[str]
    tasks: dict[str, int]
    workers: list[WorkerInfo]
    projections: list[ProjectionLag]


class UsageRow(Value):
    agent: str
    model: str
    day: str
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0


def total_usage(some: Sequence[UsageRow]) -> Usage:
    return Usage(**{unit: sum(getattr(row, unit) for row in some) for unit in Usage.model_fields})


class Spent(Value):
    calls: int = 0
    tokens: int = 0
    usd: float = 0.0
