"""A result, a notice or an alert on its way to a sink."""

from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from pydantic import Field

from tickover_store.model.task import Value

DeliveryState = Literal["pending", "delivered", "quiet", "failed", "discarded"]
DeliveryKind = Literal["result", "notice", "alert"]
DELIVERY_STATES: tuple[DeliveryState, ...] = get_args(DeliveryState)


class Delivery(Value):
    """One event for one sink, and how its sending has gone."""

    id: str
    sink: str
    kind: DeliveryKind
    type: str
    agent: str | None
    task: str | None
    state: DeliveryState
    attempts: int = 0
    error: str | None = None
    created: datetime
    finished: datetime | None = None
    data: dict[str, Any]
    sent: str = Field(default="", exclude=True)
    """The digests of the parts that have arrived, with a space after each."""


class SinkBacklog(NamedTuple):
    """How much is undelivered for one sink."""

    sink: str
    pending: int
    failed: int
    error: str | None
    """Why the sink's latest try failed, if it did."""
