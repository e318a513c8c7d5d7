from datetime import UTC, datetime, timedelta

import pytest

from tests.bench import Bench
from tickover_store.model.errors import LimitExceeded
from tickover_store.tasks import brake, leases, records
from tickover_store.tasks.leases import ChildTask

LIMIT = 20
TOMORROW = datetime.now(UTC) + timedelta(days=1)


def add(store, claim, step="a", limit=LIMIT, **fields):
    child = ChildTask(
        **{"step": step, "agent": "ops", "input": "x", "limit": limit, "detached": True} | fields
    )
    return leases.spawn(store, claim.lease, [child])[0]


def a_day_passes(bench):
    store = bench.store
    for task in records.find(store, state="done", limit=0):
        store.redis.hincrby(store.keys.task(task.id), "finished", -86_400_000)
    bench.expire("timers", "none", *store.redis.zrange(store.keys.timers, 0, -1))


@pytest.mark.parametrize("at", [None, TOMORROW])
def test_tasks_that_each_add_two_more_come_to_an_end_with_one_event(store, at):
    bench = Bench(store)
    root, refused = bench.submit(), 0
    while bench.rung() or a_day_passes(bench) or bench.rung():
        claim = bench.claim()
        for step in "ab":
            try:
                add(store, claim, step, at=at)
            except LimitExceeded:
                refused += 1
        bench.end(claim)
    assert LIMIT < len(records.find(store, limit=0)) < 3 * LIMIT
    assert refused
    assert [event.data["root"] for event in bench.events("agent.braked")] == [root]
    [problem] = brake.problems(store)
    assert (problem.agents, root in problem.text) == (("ops",), True)
    assert brake.braked_root(store, claim.task.id) == root


def test_a_reminder_that_renews_itself_and_adds_a_job_each_day_lasts(store):
    bench = Bench(store)
    reminder = bench.submit()
    for _ in range(2 * LIMIT):
        claim = bench.claim(reminder)
        job, reminder = add(store, claim, "job"), add(store, claim, at=TOMORROW)
        bench.end(claim)
        bench.run(task_id=job)
        a_day_passes(bench)
    assert (bench.events("agent.braked"), bench.problems()) == ([], [])


def test_each_item_of_a_large_map_that_an_agent_started_may_add_tasks(store):
    bench = Bench(store, {"ops": {}, "other": {}})
    flow = add(store, bench.claim(bench.submit()), agent="map", kind="flow", detached=False)
    items = [ChildTask(step=str(n), agent="ops", input="x") for n in range(2 * LIMIT)]
    for item in leases.spawn(store, bench.claim(flow).lease, items):
        claim = bench.claim(item)
        add(store, claim, at=TOMORROW)
        bench.end(claim)
    assert len(records.find(store, state="scheduled", limit=0)) == 2 * LIMIT


def test_a_loop_through_a_flow_is_braked(store):
    bench = Bench(store, slots=1)
    bench.submit()

    def one_more():
        claim = bench.claim()
        for step in "ab":
            if claim.task.kind == "flow":
                add(store, claim, step, limit=None, detached=False)
            else:
                add(store, claim, step, agent="loop", kind="flow", detached=False)
        bench.end(claim)

    with pytest.raises(LimitExceeded, match="max_offspring"):  # noqa: PT012
        for _ in range(40 * LIMIT):
            one_more()


def test_a_higher_limit_releases_the_brake(store):
    bench = Bench(store)
    claim = bench.claim(add(store, bench.claim(bench.submit())))
    first = add(store, claim, "a", limit=1)
    with pytest.raises(LimitExceeded):
        add(store, claim, "b", limit=1)
    assert add(store, claim, "a", limit=1) == first
    assert add(store, claim, "b", limit=2) != first
