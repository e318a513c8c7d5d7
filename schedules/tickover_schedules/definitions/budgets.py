"""Limits on what model calls may use."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tickover_schedules.definitions.fields import CASELESS, NUMERIC, Section

Allowance = Annotated[int, Field(ge=0, le=10**15), NUMERIC]
Dollars = Annotated[
    float,
    Field(ge=0, le=1_000_000),
    NUMERIC,
    BeforeValidator(lambda value: value.strip().removeprefix("$") if isinstance(value, str) else value),
]


class TaskBudget(Section):
    """The most that one task may use. Past it, the task fails."""

    calls: Allowance | None = None
    """Model calls."""
    tokens: Allowance | None = None
    """Input and output tokens together."""
    usd: Dollars | None = None
    """US dollars. Every model that it covers needs a `price`."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if self.calls is None and self.tokens is None and self.usd is None:
            raise ValueError("It limits nothing. Set at least one of calls, tokens and usd.")
        return self


class Budget(TaskBudget):
    """The most that may be used in a period. Past it, tasks wait and ticks are absorbed."""

    per: Annotated[Literal["hour", "day", "month"], CASELESS] = "day"
    """The UTC period after which it renews, whatever `[clock]` says."""
