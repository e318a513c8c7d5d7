"""The ways in which an attempt ends. They are values, not exceptions."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from tickover_store.model.task import Request, Value


class Done(Value):
    """The task has its output."""

    type: Literal["done"] = "done"
    output: JsonValue
    inbox_read: int | None = None
    """How much of its inbox the attempt read. If more has come, the task runs again instead of ending."""


class Failed(Value):
    """The attempt went wrong. The task fails too, unless it may be retried."""

    type: Literal["failed"] = "failed"
    code: str
    message: str
    retry: bool = False
    """Whether to back off and try again while attempts remain."""
    provider: bool = False
    """The model's provider is at fault (a revoked key, an outage), so a tick's signals are not set aside."""


class Deferred(Value):
    """Run again later, without spending an attempt. No delay hands the task straight back."""

    type: Literal["deferred"] = "deferred"
    reason: str
    seconds: float = 0


class Waiting(Value):
    """Give up the process and the slot until a person, a child task or a budget wakes the task."""

    type: Literal["waiting"] = "waiting"
    waiting_for: Literal["approval", "answer", "children", "budget"]
    reason: str | None = None
    request: Request | None = None
    seconds: float | None = None
    """Wake after this long at the latest. A request then gets an `expired` message."""
    until: Literal["any", "all", "last"] = "any"
    """For children: wake when any ends, when all are done or one cannot be, or when the last ends."""
    scope: str | None = None
    """For a budget: whose."""


Outcome = Annotated[Done | Failed | Deferred | Waiting, Field(discriminator="type")]
