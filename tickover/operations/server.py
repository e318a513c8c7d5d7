"""What the Redis server's settings, and its user's rights, mean for the work."""

from contextlib import suppress

from tickover_store.admin import server
from tickover_store.model.errors import Refused, StoreUnavailable
from tickover_store.redis.store import Store


def concerns(store: Store) -> list[str]:
    """Its problems, then its warnings."""
    report = server.inspect(store)
    return [*(problem.text for problem in report.problems), *report.warnings]


def refuse_if_unusable(store: Store) -> None:
    """Celery would loop on these for ever. A store that is only away is waited for."""
    with suppress(StoreUnavailable):
        for problem in server.obstacles(store):
            raise Refused(problem.text)
