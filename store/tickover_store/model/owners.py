"""Whose fault each failure is. Retries, the breaker, `status` and the alerts all follow from this.

- The task's: it spends an attempt, or fails. Nothing else is held up.
- A worker's: the task goes to another worker, or waits for one, and this one steps aside.
- A model's: the task goes to the fallback, or waits. The breaker opens, unless it only asked for a pause.
- The store's: the task waits.

There is one exception. Somebody who tries a new agent with a single task is told of a mistake in the set-up
at once, by that task's failure.
"""

from tickover_store.model.outcomes import Deferred, Failed, Owner

_OWNERS: dict[str, Owner] = {
    "cannot_load": "worker",
    "mcp_unavailable": "worker",
    "model_auth": "worker",
    "model_extra": "worker",
    "model_key": "worker",
    "model_unreachable": "worker",
    "no_resources": "worker",
    "model_account": "model",
    "model_not_found": "model",
    "model_settings": "model",
    "model_throttled": "model",
    "model_unavailable": "model",
    "model_unexplained": "model",
    "store_unavailable": "store",
}

DOUBTFUL = frozenset(
    {"model_auth", "model_not_found", "model_settings", "model_unavailable", "model_unexplained"}
)
"""One request's content can cause these too. They are the task's if the model answers a test call."""

REFUSALS = frozenset({"content_filter", "model_rejected"}) | DOUBTFUL
"""When one of these is the task's, the cause is some text in its prompt."""

_PASSING = frozenset(
    {
        "model_account",
        "model_throttled",
        "model_unavailable",
        "model_unreachable",
        "no_resources",
        "store_unavailable",
    }
)
"""These may mend by themselves, so they are never taken for a mistake in the set-up."""


def owner_of(code: str) -> Owner:
    return _OWNERS.get(code, "task")


def outcome_of(code: str, message: str, *, seconds: float = 0, shown_as: str = "") -> Failed | Deferred:
    """How an attempt ends with this failure. `shown_as` is the code for a task's `error`, if that differs."""
    owner = owner_of(code)
    failed = Failed(
        code=shown_as or code, message=message, retry=code == "mcp_unavailable", provider=owner != "task"
    )
    if owner == "task":
        return failed
    mistake = None if code in _PASSING else failed
    return Deferred(reason=message, seconds=seconds, owner=owner, mistake=mistake)
