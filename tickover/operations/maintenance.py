"""Verifying the log, and rebuilding its projections."""

from tickover_store.admin import verify as verifier
from tickover_store.log.projections import NAMES, runner
from tickover_store.log.projections.status import STATUS
from tickover_store.log.projections.timeline import TIMELINE
from tickover_store.log.projections.usage import USAGE
from tickover_store.model.errors import NotFound, Refused
from tickover_store.model.status import Verification
from tickover_store.redis.store import Store

_REBUILDABLE = {projection.name: projection for projection in (STATUS, USAGE, TIMELINE)}


def verify(store: Store) -> Verification:
    """Replay the log and compare it with the state. It changes nothing, and the system may be running."""
    return verifier.verify(store)


def rebuild(store: Store, name: str) -> int:
    """Delete what a projection has written, and replay the log into it. Returns the number of events."""
    if name in _REBUILDABLE:
        return runner.rebuild(store, _REBUILDABLE[name])
    if name == "archive":
        raise Refused(
            "The archive is the older part of the log itself, so there is nothing to rebuild it from."
        )
    if name in NAMES:
        raise Refused(f"{name} acts outside Redis, so a rebuild would repeat what it did.")
    raise NotFound(f"There is no projection {name[:80]!r}. Choose from: {', '.join(_REBUILDABLE)}.")
