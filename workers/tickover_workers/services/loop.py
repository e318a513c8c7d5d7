"""What the agent loop asks of its worker."""

from tickover_schedules.definitions.namespace import Definitions
from tickover_store.model.entries import Entry
from tickover_store.model.task import new_id
from tickover_store.tasks import budgets, deltas
from tickover_workers.agent.order import Leave
from tickover_workers.attempts.run import Run
from tickover_workers.services import service


@service
def record(run: Run, entries: list[Entry]) -> None:
    run.record(*entries)


@service
def reserve(
    run: Run, entries: list[Entry], model: str | None, tokens: int, nano_usd: int, inbox_read: int
) -> Leave:
    """A runner may have no model of ours, and so no rate limit."""
    reservation = budgets.Reservation(
        id=new_id(),
        model=model or "runner",
        tokens=tokens,
        nano_usd=nano_usd,
        requests_per_minute=run.definitions.models[model].requests_per_minute if model else None,
    )
    refusal = run.reserve(reservation, *entries)
    return Leave(refusal=refusal, messages=tuple(run.inbox[inbox_read:]))


@service
def release(run: Run, model: str, message: str, refund: bool, outage: bool) -> float | None:
    return run.persistently(
        budgets.release, run.store, run.lease, model, message, refund=refund, outage=outage
    )


@service
def delta(run: Run, stream: str, text: str, reasoning: str) -> None:
    deltas.write(run.store, run.lease, stream, text, reasoning)


@service
def definitions(run: Run) -> Definitions:
    return run.definitions
