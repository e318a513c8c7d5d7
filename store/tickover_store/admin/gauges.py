"""Readings for monitoring. Their cost does not grow with the backlog."""

from tickover_store.log.projections import following
from tickover_store.model.status import GaugeReadings
from tickover_store.model.task import LEVELS, STATES
from tickover_store.redis.store import Store

_SAMPLE = 100


def read(store: Store) -> GaugeReadings:
    keys = store.keys
    cursors = following.cursors(store)
    pipeline = store.redis.pipeline(transaction=False)
    pipeline.hgetall(keys.meta).hlen(keys.failing).zrange(keys.by_state("queued"), 0, _SAMPLE - 1)
    for state in STATES:
        pipeline.zcard(keys.by_state(state))
    with store.reaching():
        meta, failing, earliest, *counts = pipeline.execute()
        for task_id in earliest:
            pipeline.hmget(keys.task(task_id), "queued", "created")
        since = [float(queued or created) for queued, created in pipeline.execute() if created]
    now = store.now()
    return GaugeReadings(
        tasks=dict(zip(STATES, counts, strict=True)),
        queue_age=(now - min(since, default=now)) / 1000,
        beat_age=(now - float(meta["beat"])) / 1000 if "beat" in meta else None,
        tick_lateness={level: _lateness(meta, level, now) for level in LEVELS if f"late:{level}" in meta},
        projection_lag={name: int(meta.get("events", 0)) - cursor.seq for name, cursor in cursors.items()},
        failing_levels=failing,
    )


def _lateness(meta: dict[str, str], level: str, now: int) -> float:
    """A slot that is overdue counts too, or a dispatcher that had stopped would look punctual for ever."""
    late, mark, period = (float(meta[f"{name}:{level}"]) for name in ("late", "mark", "period"))
    return max(late, now - (mark // period + 1) * period) / 1000
