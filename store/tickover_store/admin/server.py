"""Settings of the Redis server, and rights of its user, that put the work at risk."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from tickover_store.model.errors import StoreUnavailable
from tickover_store.model.problems import Problem, ProblemKind
from tickover_store.redis import embedded, rights
from tickover_store.redis.refusals import NO_CLUSTER, SEE_ACL
from tickover_store.redis.store import Store


class ServerReport(NamedTuple):
    """What stops or corrupts the work, and what is only a risk that an operator may have chosen to run."""

    problems: list[Problem]
    warnings: list[str]


def inspect(store: Store) -> ServerReport:
    with store.reaching():
        info = _info(store.redis)
    report = ServerReport(list(obstacles(store, info)), [])
    if full := embedded.full_disk(store.url):
        report.problems.append(_problem("store_disk", full))
    with _if_broker_answers(store):
        if not report.problems and (missing := rights.missing_for_intake(store)):
            lack = f"The Redis user's ACL lacks {' '.join(missing)}"
            report.problems.append(_problem("store_rights", f"{lack}, for Celery messages. {SEE_ACL}"))
    if not info:
        report.warnings.append(
            "The Redis user may not run INFO, so new work is refused only once Redis is full, and not at 90% "
            "of `maxmemory`. Nor can `maxmemory-policy` and `appendonly` be checked. Give it the right +info."
        )
        return report
    policy = info.get("maxmemory_policy", "noeviction")
    if policy != "noeviction":
        has, fix = f"Redis has `maxmemory-policy {policy}`, so when it is full it", "Set it to noeviction."
        if policy.startswith("allkeys"):
            report.problems.append(_problem("store_evicts", f"{has} deletes acknowledged tasks. {fix}"))
        else:
            report.warnings.append(f"{has} may delete keys that Tickover needs. {fix}")
    if not info.get("aof_enabled", 1):
        lost = "everything" if _never_saves(store) else "all work since its last snapshot"
        report.warnings.append(
            f"Redis has `appendonly no`, so without that persistence a restart loses {lost}. Set it to yes."
        )
    return report


def obstacles(store: Store, info: Mapping[str, Any] | None = None) -> Iterator[Problem]:
    """Those with which no worker can work at all."""
    with store.reaching():
        clustered = (_info(store.redis) if info is None else info).get("cluster_enabled")
        missing = [] if clustered else rights.missing_on_store(store)
    with _if_broker_answers(store):
        clustered = clustered or (
            store.broker is not store.redis and _info(store.broker).get("cluster_enabled")
        )
        missing += [] if clustered else rights.missing_on_broker(store)
    if clustered:
        yield _problem("store_cluster", f"Redis has `cluster-enabled yes`. {NO_CLUSTER}")
    if missing:
        yield _problem(
            "store_rights", f"The Redis user's ACL lacks {' '.join(dict.fromkeys(missing))}. {SEE_ACL}"
        )


@contextmanager
def _if_broker_answers(store: Store) -> Iterator[None]:
    """A broker of its own that is away must not keep anyone from applying, or from reading the status."""
    with suppress(StoreUnavailable), store.reaching():
        yield


def _problem(kind: ProblemKind, text: str) -> Problem:
    return Problem(kind=kind, text=text)


def _info(server: Any) -> dict[str, Any]:
    """Empty if this user may not ask, or the host has removed the command."""
    with suppress(ResponseError):
        return dict(server.info("memory", "persistence", "cluster"))
    return {}


def _never_saves(store: Store) -> bool:
    with store.reaching(), suppress(ResponseError):
        return bool(store.redis.config_get("save") == {"save": ""})
    return False
