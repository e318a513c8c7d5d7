"""Verifying the log, and rebuilding its projections."""

from tickover_store.admin import verify as verifier
from tickover_store.log import events
from tickover_store.log.projections import NAMES, following
from tickover_store.log.projections.views import VIEWS
from tickover_store.model.errors import NotFound, Refused
from tickover_store.model.status import Verification
from tickover_store.redis.store import Store


def verify(store: Store) -> Verification:
    """Replay the log and compare it with the state. It changes nothing, and the system may be running."""
    return verifier.verify(store)


def rebuild(store: Store, projection: str) -> int:
    """Delete what a projection has written, and replay the log into it. Returns the number of events."""
    name = projection.strip().lower()
    if name in VIEWS:
        events.record_action(store, "projection.rebuilt", {"name": name})
        return following.rebuild(store, VIEWS[name])
    if name == "archive":
        raise Refused(
            "The archive is the older part of the log itself, so there is nothing to rebuild it from."
        )
    if name in NAMES:
        raise following.not_rebuildable(name)
    raise NotFound(f"There is no projection {projection[:80]!r}. Choose from: {', '.join(VIEWS)}.")
