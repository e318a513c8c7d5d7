"""Prometheus metrics. They are read from the store, so any one API process speaks for the whole namespace."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tickover.operations import Store, monitoring
from tickover_store.model.errors import TickoverError
from tickover_store.model.problems import ProblemKind


def render(store: Store) -> bytes:
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_StoreCollector(store))
    return generate_latest(registry)


class _StoreCollector(Collector):
    """Reads the metrics from the store at each scrape."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        try:
            found = monitoring.metrics(self._store)
            readings = [*_work(found), *_spending(found)]
        except TickoverError:  # A scrape that answers can say why there is nothing else.
            readings = []
        yield _gauge("store_up", "Whether the store could be read.", bool(readings))
        yield from readings


def _work(found: monitoring.Metrics) -> Iterator[Metric]:
    report, now, sinks = found.status, found.gauges, found.sinks
    yield _gauge("healthy", "Whether `tickover status` finds no problem.", report.healthy)
    problems = dict.fromkeys(get_args(ProblemKind), 0) | Counter(problem.kind for problem in report.details)
    yield _gauge("problems", "Problems that `tickover status` names.", problems, "kind")
    yield _gauge("tasks", "Tasks in the store.", now.tasks, "state")
    yield _gauge("queue_depth", "Tasks that wait for a slot.", now.tasks["queued"])
    yield _gauge("queue_age_seconds", "How long the oldest of them has waited.", now.queue_age)
    yield _gauge("intake_depth", "Celery messages not yet submitted.", found.intake_depth)
    yield _gauge("workers", "Live workers.", len(report.workers))
    yield _gauge("worker_slots", "Their slots.", sum(worker.concurrency for worker in report.workers))
    if now.beat_age is not None:
        yield _gauge("beat_age_seconds", "Time since a beat was heard.", now.beat_age)
    yield _gauge(
        "tick_lateness_seconds", "How late the latest slot was, or the next is.", now.tick_lateness, "level"
    )
    yield _gauge("failing_levels", "Levels that back off.", now.failing_levels)
    yield _gauge(
        "projection_lag_events", "Events that it has yet to handle.", now.projection_lag, "projection"
    )
    yield _gauge("deliveries_pending", "Deliveries still owed.", {s.sink: s.pending for s in sinks}, "sink")
    yield _gauge("deliveries_failed", "Deliveries given up.", {s.sink: s.failed for s in sinks}, "sink")
    # Prometheus sees no increase in a series that first appears at 1, so those worth an alert start at 0.
    totals = dict.fromkeys(("task.done", "task.failed", "budget.exhausted", "message.rejected"), 0)
    yield _counter("events", "Events logged.", totals | found.event_totals, "type")


def _spending(found: monitoring.Metrics) -> Iterator[Metric]:
    calls: Counter[tuple[str, ...]] = Counter()
    tokens: Counter[tuple[str, ...]] = Counter()
    cached: Counter[tuple[str, ...]] = Counter()
    cost: dict[tuple[str, ...], float] = {}
    for row in found.usage:
        who = (row.agent, row.model)
        calls[who] += row.calls
        tokens[*who, "input"] += row.input_tokens
        tokens[*who, "output"] += row.output_tokens
        cached[who] += row.cached_tokens
        cost[who] = cost.get(who, 0) + row.usd
    yield _counter("model_calls", "Model replies.", calls, "agent", "model")
    yield _counter("tokens", "Tokens used.", tokens, "agent", "model", "direction")
    yield _counter("cached_tokens", "Input tokens that were read from a cache.", cached, "agent", "model")
    yield _counter("cost_usd", "Money spent, at the prices in the definitions.", cost, "agent", "model")


def _gauge(name: str, meaning: str, values: float | Mapping[Any, float], *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"tickover_{name}", meaning, labels=labels), values)


def _counter(name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"tickover_{name}", meaning, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: float | Mapping[Any, float]) -> Metric:
    for labels, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric([labels] if isinstance(labels, str) else labels, value)
    return family
