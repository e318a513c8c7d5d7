"""`why` has a sentence for every way in which a task can wait."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.bench import Bench
from tests.store.admin.test_progress import KEYLESS, THROTTLED, age
from tickover.operations.explanations import why
from tickover_store.agents import signals, ticks
from tickover_store.model.entries import ToolStarted
from tickover_store.model.errors import NotFound
from tickover_store.model.outcomes import Failed, Waiting
from tickover_store.model.owners import outcome_of
from tickover_store.model.task import Request
from tickover_store.tasks import budgets, journal, leases, lifecycle, switch, workers

APPROVAL = Waiting(waiting_for="approval", request=Request(id="r", tool="refund"), seconds=3600)
BROKEN = Failed(code="crashed", message="It crashed.")
CALL = budgets.Reservation(id="call", model="default", tokens=100)


def said(store, task, cause):
    found = why(store, task)
    assert (found.cause, found.task) == (cause, task)
    return f"{found.text} {found.fix}"


@pytest.mark.parametrize(
    ("outcome", "cause", "words"),
    [
        (APPROVAL, "approval", "its call of refund. Run `tickover approve"),
        (Waiting(waiting_for="answer", request=Request(id="r", question="Now?")), "answer", "Now?"),
        (THROTTLED, "rate_limit", "429"),
        (KEYLESS, "worker", "KEY is not set"),
        (outcome_of("store_unavailable", "Redis is full.", seconds=60), "store", "Redis is full"),
        (BROKEN.model_copy(update={"retry": True}), "retry", "attempt 1 failed. It crashed."),
        (BROKEN, "finished", "tickover requeue"),
        (None, "finished", "is done"),
    ],
)
def test_after_an_attempt(store, outcome, cause, words):
    bench = Bench(store)
    bench.run(task_id=bench.submit())
    assert words in said(store, bench.run(outcome, bench.submit()).id, cause)


def test_for_a_worker_a_slot_and_its_agents_concurrency(store):
    bench = Bench(store, {"ops": {"concurrency": 1}, "other": {}, "far": {"queue": "gpu"}}, slots=0)
    first, _, third = (bench.submit() for _ in range(3))
    assert "tickover up" in said(store, first, "no_worker")
    bench.worker("w", 1)
    assert "--queue gpu" in said(store, bench.submit(agent="far"), "no_worker")
    assert "the worker w" in said(store, first, "starting")
    other = bench.submit(agent="other")
    assert "free slot" in said(store, other, "slots")
    assert "behind 1 other task" in said(store, third, "concurrency")

    claim = bench.claim(first)
    journal.append(store, claim.lease, 0, [ToolStarted(call="c", name="build", arguments={})])
    assert "the tool build" in said(store, first, "running")
    age(store, 50)
    assert "deadlock" in said(store, first, "overdue")
    assert first in said(store, third, "concurrency")
    assert first in said(store, other, "slots")
    workers.deregister(store, "w")
    bench.worker("next", 1)
    assert "gone silent" in said(store, first, "worker_lost")


def test_for_a_time_and_for_a_tick(store):
    bench = Bench(store)
    assert "It starts in 1h" in said(store, bench.submit(at=datetime.now(UTC) + timedelta(hours=1.5)), "time")
    held = bench.submit(next_tick=True)
    assert "tickover beat" in said(store, held, "no_beat")
    store.redis.hset(store.keys.meta, "beat", store.now() + 3_600_000)
    assert "tickover tick ops" in said(store, held, "tick")
    store.redis.hset(store.keys.agent("ops"), "paused", 1)
    assert "tickover resume ops" in said(store, held, "paused")


def test_for_a_budget(store):
    bench = Bench(store, budget={"tokens": 10})
    claim = bench.claim(bench.submit())
    bench.end(claim, budgets.reserve(store, claim.lease, CALL).refusal)
    assert "10 tokens per day" in said(store, claim.task.id, "budget")


def test_for_a_model_and_behind_the_tasks_that_wait_for_it(store):
    bench = Bench(store, {"ops": {"concurrency": 1}})
    tasks = [bench.submit() for _ in range(101)]
    while bench.rung():
        claim = bench.claim()
        if not (outcome := budgets.reserve(store, claim.lease, CALL).refusal):
            budgets.release(store, claim.lease, "default", "It answered 503.", refund=True, outage=True)
            outcome = outcome_of("model_unavailable", "It answered 503.", seconds=3600)
        bench.end(claim, outcome)
    for task, cause in ((tasks[0], "model"), (tasks[1], "model"), (tasks[-1], "backlog")):
        assert "503" in said(store, task, cause)


def test_a_parent_says_what_its_step_waits_for(store):
    bench = Bench(store)
    parent = bench.claim(bench.submit())
    [child] = leases.spawn(store, parent.lease, [leases.ChildTask(step="one", agent="ops", input="Part.")])
    bench.end(parent, Waiting(waiting_for="children"))
    bench.run(APPROVAL, child)
    assert f"tickover approve {child}" in said(store, parent.task.id, "children")
    lifecycle.cancel(store, parent.task.id)
    assert "was cancelled" in said(store, child, "finished")


@pytest.mark.parametrize(("refused", "cause"), [(False, "backoff"), (True, "set_aside")])
def test_a_failed_tick(store, refused, cause):
    bench = Bench(store)
    signals.send(store, "ops", "news")
    claim = bench.claim(ticks.run_now(store, "ops", "minute").id)
    signals.bind(store, claim.lease, 1)
    bench.end(claim, BROKEN.model_copy(update={"refused": refused}))
    assert "It crashed." in said(store, claim.task.id, cause)


def test_an_unknown_id_is_named(store):
    Bench(store)
    with pytest.raises(NotFound, match="nothing"):
        why(store, "nothing")


def test_for_the_stop_switch(store):
    bench = Bench(store)
    switch.stop(store, "An audit")
    assert "An audit" in said(store, bench.submit(), "stopped")
