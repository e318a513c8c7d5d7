"""How the calls of an agent's tools went, for an agent that maintains its own. No payload is kept."""

import json

from tickover_store.model.task import Lease
from tickover_store.model.text import encode
from tickover_store.model.tools import MESSAGE_CHARS, CallError, CallRecord
from tickover_store.redis.store import Store

CALLS_KEPT = 2000
ERRORS_KEPT = 100


def record(store: Store, agent: str, lease: Lease, call: CallRecord, message: str | None = None) -> None:
    store.run(
        "agents/record_tool_call",
        agent=agent,
        record=encode(call.model_dump()),
        message=message and message[:MESSAGE_CHARS],
        calls_kept=CALLS_KEPT,
        errors_kept=ERRORS_KEPT,
        **lease._asdict(),
    )


def calls(store: Store, agent: str, name: str) -> list[CallRecord]:
    """Newest first."""
    with store.reaching():
        found = store.redis.lrange(store.keys.tool_calls(agent), 0, -1)
    return [call for call in map(CallRecord.model_validate_json, found) if call.name == name]


def totals(store: Store, agent: str, name: str) -> dict[str, float]:
    """The number of calls with each status, and the sums of their measurements, since the first."""
    with store.reaching():
        found = store.redis.hget(store.keys.tool_calls(agent, "totals"), name)
    sums: dict[str, float] = json.loads(found or "{}")
    return sums


def errors(store: Store, agent: str) -> list[CallError]:
    """Newest first."""
    with store.reaching():
        found = store.redis.hvals(store.keys.tool_errors(agent))
    return sorted(map(CallError.model_validate_json, found), key=lambda fault: -fault.seq)
