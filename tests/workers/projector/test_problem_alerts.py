"""Who hears of a problem."""

import pytest

from tests.bench import Bench
from tickover_store.admin import alerts
from tickover_store.log import deliveries
from tickover_store.log.projections import following
from tickover_store.model.problems import Problem
from tickover_workers.projector.delivery import routing

SINKS = {name: {"webhook": f"http://127.0.0.1:9/{name}"} for name in ("red", "blue")}
AGENTS = {"fox": {"deliver": ["red"]}, "jay": {"deliver": ["blue"]}, "mole": {}}


def of(*agents, kind="tick_set_aside"):
    return [Problem(kind=kind, subject=name, agents=(name,), text=f"About {name}.") for name in agents]


@pytest.mark.parametrize(
    ("problems", "heard"),
    [
        (of("fox", "jay"), {"red": "About fox.", "blue": "About jay."}),
        (of("mole"), {"red": "About mole.", "blue": "About mole."}),
        ([Problem(kind="store_full", text="Full.")], {"red": "Full.", "blue": "Full."}),
        (of("fox", kind="budget"), {}),
    ],
)
def test_each_sink_hears_once_of_what_concerns_it_and_was_not_announced(store, problems, heard):
    bench = Bench(store, AGENTS, sinks=SINKS)
    for _ in range(2):
        alerts.record(store, problems)
    following.catch_up(store, routing.projection(bench.catalog))
    assert sorted((each.sink, each.data["text"]) for each in deliveries.find(store)) == sorted(heard.items())
