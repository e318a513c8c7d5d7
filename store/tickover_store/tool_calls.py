"""How the calls of an agent's tools went, for an agent that maintains its own. No payload is kept."""

import json
from typing import Literal

from tickover_store.store import Store, encode
from tickover_store.task import Lease, Value

CALLS_KEPT = 2000
ERRORS_KEPT = 100
MESSAGE_CHARS = 4000

Status = Literal["completed", "failed", "cancelled", "rejected"]


class Measured(Value):
    name: str
    call_id: str
    status: Status
    duration_ms: float
    input_chars: int
    output_chars: int = 0
    caller_tool_name: str | None = None
    error_type: str | None = None


class Fault(Value):
    """One distinct error, with the call that last had it."""

    call: Measured
    message: str
    occurrences: int
    time: int
    seq: int


def note(store: Store, agent: str, lease: Lease, call: Measured, message: str | None = None) -> None:
    store.run(
        "note_tool_call",
        agent=agent,
        record=encode(call.model_dump()),
        message=message and message[:MESSAGE_CHARS],
        calls_kept=CALLS_KEPT,
        errors_kept=ERRORS_KEPT,
        **lease._asdict(),
    )


def calls(store: Store, agent: str, name: str) -> list[Measured]:
    """Newest first."""
    with store.reaching():
        found = store.redis.lrange(store.keys.tool_calls(agent), 0, -1)
    return [call for call in map(Measured.model_validate_json, found) if call.name == name]


def totals(store: Store, agent: str, name: str) -> dict[str, float]:
    """The number of calls with each status, and the sums of their measurements, since the first."""
    with store.reaching():
        found = store.redis.hget(store.keys.tool_calls(agent, "totals"), name)
    sums: dict[str, float] = json.loads(found or "{}")
    return sums


def faults(store: Store, agent: str) -> list[Fault]:
    """Newest first."""
    with store.reaching():
        found = store.redis.hvals(store.keys.tool_errors(agent))
    return sorted(map(Fault.model_validate_json, found), key=lambda fault: -fault.seq)
