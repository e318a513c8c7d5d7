"""Whether the system is doing its job, and if not, why."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from tickover_store.agents import probes
from tickover_store.log import deliveries, retention
from tickover_store.log.projections import following
from tickover_store.model.errors import StoreLost
from tickover_store.model.status import ProjectionLag, Status, WorkerInfo
from tickover_store.model.task import STATES
from tickover_store.redis.scripts import pairs
from tickover_store.redis.store import Store
from tickover_store.tasks import intake, workers

PROJECTOR_HEARTBEAT_SECONDS = 2.0

_BEAT_SILENCE_MS = 3_500
_PROJECTOR_SILENCE_MS = 8_000
_DISPATCH_SILENCE_MS = 10_000
_STALL_MS = 60_000

_CHECKS: tuple[Callable[[Store], list[str]], ...] = (
    probes.problems,
    deliveries.problems,
    intake.problems,
    retention.problems,
)


def status(store: Store) -> Status:
    try:
        facts = store.run("admin/health")
    except StoreLost as lost:
        return Status(
            healthy=False, problems=[str(lost)], tasks=dict.fromkeys(STATES, 0), workers=[], projections=[]
        )
    meta = {name: int(float(value)) for name, value in facts["meta"].items()}
    live, cursors = workers.live(store), following.cursors(store)
    lags = [
        ProjectionLag(name=name, lag=max(0, meta.get("events", 0) - cursor.seq))
        for name, cursor in cursors.items()
    ]
    problems = [*_of_roles(facts, meta, live), *_of_work(facts)]
    if facts["now"] - meta.get("projector", 0) <= _PROJECTOR_SILENCE_MS:
        problems += _of_projections(store, facts["now"], cursors)
    if (archive_lag := retention.lag(store)) is not None:
        lags.append(ProjectionLag(name="archive", lag=archive_lag))
    for check in _CHECKS:
        problems += check(store)
    tasks = {state: facts["tasks"][state] for state in STATES}
    return Status(healthy=not problems, problems=problems, tasks=tasks, workers=live, projections=lags)


def projector_heartbeat(store: Store) -> float:
    """A projector says that it lives. Returns when to say so again."""
    store.run("admin/projector_heartbeat")
    return PROJECTOR_HEARTBEAT_SECONDS


def _of_roles(facts: dict[str, Any], meta: dict[str, int], live: list[WorkerInfo]) -> Iterator[str]:
    now = facts["now"]
    beating = now - meta.get("beat", 0) <= _BEAT_SILENCE_MS
    stalled = now - meta["mark:second"] > meta["period:second"] + _DISPATCH_SILENCE_MS
    if not beating:
        yield f"No beat is running{_since(now, meta.get('beat'))}, so nothing ticks. {_start('beat')}"
    if not live:
        yield f"No worker is running, so no task starts. {_start('worker')}"
    elif beating and stalled and not facts["full"]:  # a full broker refuses ticks, which is said below
        yield "Ticks are not reaching any worker. Check that every role has the same TICKOVER_BROKER_URL."
    if now - meta.get("projector", 0) > _PROJECTOR_SILENCE_MS:
        since = _since(now, meta.get("projector"))
        yield f"No projector is running{since}, so nothing is delivered or archived. {_start('projector')}"
    served = {worker.queue for worker in live}
    for queue in sorted(set(facts["waiting_queues"]) - served) if live else ():
        yield f"No worker serves the queue {queue}, where tasks wait. Run `tickover worker --queue {queue}`."


def _of_work(facts: dict[str, Any]) -> Iterator[str]:
    if facts["full"]:
        yield "Redis is nearly at its `maxmemory`, so new work is refused. Raise it, or lower `keep`."
    for model, message in sorted(facts["down"].items()):
        yield f"The model {model} is down, and tasks wait for it: {message}"
    for member, text in sorted(pairs(list(facts["failing"])).items())[:20]:
        (agent, level), why = member.split(), json.loads(text)
        times = "once" if why["failures"] == 1 else f"{why['failures']} times"
        yield (
            f"The {level} level of {agent} has failed {times} and is backing off "
            f"(task {why['task']}, {why['error']['code']}): {why['error']['message']}"
        )
    if count := facts["set_aside_count"]:
        yield (
            f"{count} failed tick{'s are' if count > 1 else ' is'} set aside with signals or results "
            f"({', '.join(facts['set_aside'])}). "
            "`tickover requeue ID` retries one, and `tickover cancel ID` drops it."
        )
    if reason := facts.get("over_budget"):
        yield f"Tasks wait for a budget. {reason}"
    elif scopes := ["the namespace" if scope == "*" else scope for scope in facts["exhausted"]]:
        yield (
            f"Ticks are absorbed, because the budget of {', '.join(scopes[:10])} is used up. "
            "Wait until it renews, or raise it and run `tickover apply`."
        )


def _of_projections(store: Store, now: int, cursors: dict[str, following.Cursor]) -> Iterator[str]:
    pipeline = store.redis.pipeline(transaction=False)
    for cursor in cursors.values():
        pipeline.xrange(store.keys.log, f"({cursor.id}", f"{max(0, now - _STALL_MS)}", count=1)
    with store.reaching():
        waiting = pipeline.execute()
    for name, entries in zip(cursors, waiting, strict=True):
        if entries:
            yield f"The {name} projection is more than a minute behind. The projector's log says why."


def _since(now: int, heard: int | None) -> str:
    return f" (the last was heard {(now - heard) // 1000} s ago)" if heard else ""


def _start(role: str) -> str:
    return f"Run `tickover up` or `tickover {role}`."
