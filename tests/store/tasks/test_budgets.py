from datetime import UTC, datetime

import pytest

from tests.bench import Bench, reply
from tickover_store.agents import signals
from tickover_store.model.outcomes import Deferred, Failed
from tickover_store.model.task import new_id
from tickover_store.tasks import budgets, journal, lifecycle, records
from tickover_store.tasks.budgets import Reservation


def reserve(store, claim, tokens=100, **options):
    call = Reservation(id=new_id(), model="default", tokens=tokens, nano_usd=tokens * 1000, **options)
    return budgets.reserve(store, claim.lease, call).refusal


def monthly(**limits):
    return {"ops": {"budget": {"per": "month", **limits}}}


def test_a_reservation_counts_until_the_reply_corrects_it(store):
    bench = Bench(store, monthly(tokens=150))
    first, second = bench.claim(bench.submit()), bench.claim(bench.submit())
    assert reserve(store, first) is None
    assert bench.end(second, reserve(store, second)) == "waiting"
    journal.append(store, first.lease, 0, [reply(tokens=10)])
    assert budgets.spent(store, "ops", "month").model_dump() == {"calls": 1, "tokens": 20, "usd": 0.00003}
    assert bench.get(second.task.id).state == "queued"


def test_room_that_appears_before_the_task_waits_is_not_missed(store):
    bench = Bench(store, monthly(tokens=150))
    first, second = bench.claim(bench.submit()), bench.claim(bench.submit())
    reserve(store, first)
    refusal = reserve(store, second)
    budgets.release(store, first.lease, "default", "400", refund=True, outage=False)
    assert bench.end(second, refusal) == "queued"


def test_a_lost_call_is_charged_its_reservation(store):
    bench = Bench(store)
    claim = bench.claim(bench.submit())
    reserve(store, claim)
    bench.expire("leases", claim.task.id)
    again = bench.claim()
    reserve(store, again)
    journal.append(store, again.lease, 0, [reply(tokens=10)])
    assert budgets.spent(store, budgets.NAMESPACE, "month").tokens == 120


def test_a_task_waits_until_the_month_ends_or_the_budget_is_raised(store):
    bench = Bench(store, budget={"usd": 0.00005, "per": "month"})
    claim = bench.claim(bench.submit())
    for _ in range(2):
        refusal = reserve(store, claim)
    bench.end(claim, refusal)
    task, now = bench.get(claim.task.id), datetime.now(UTC)
    assert "the namespace is $0.00005 per month" in task.reason
    assert (task.due.day, task.due.hour, task.due.month) == (1, 0, now.month % 12 + 1)
    assert len(bench.events("budget.exhausted")) == 1
    bench.apply(budget={"usd": 1})
    bench.expire("timers", "none")
    assert reserve(store, bench.claim()) is None


def test_past_its_own_budget_a_task_fails(store):
    bench = Bench(store, {"ops": {"task_budget": {"calls": 1}}})
    claim = bench.claim(bench.submit())
    assert reserve(store, claim) is None
    assert reserve(store, claim).code == "task_budget"


def test_the_rate_limit_is_shared_and_says_how_long_to_wait(store):
    bench = Bench(store)
    refusals = [reserve(store, bench.claim(bench.submit()), requests_per_minute=2) for _ in range(3)]
    assert refusals[:2] == [None, None]
    assert 0 < refusals[2].seconds < 61


@pytest.mark.parametrize("outage", [True, False])
def test_only_a_providers_failures_open_its_breaker(store, outage):
    bench = Bench(store)
    claim = bench.claim(bench.submit())
    assert reserve(store, claim) is None
    verdict = budgets.release(store, claim.lease, "default", "503", refund=True, outage=outage)
    assert (verdict.ms is not None, reserve(store, claim) is not None) == (outage, outage)
    journal.append(store, claim.lease, 0, [reply()])
    assert reserve(store, claim) is None


def test_five_doubtful_failures_in_a_row_call_for_a_test_and_stop_nobody(store):
    bench = Bench(store)
    claim, tests = bench.claim(bench.submit()), []
    for _ in range(5):
        assert reserve(store, claim) is None
        tests.append(budgets.release(store, claim.lease, "default", "500", refund=True, doubtful=True).test)
    assert (tests, bench.events("model.down")) == ([False] * 4 + [True], [])


def test_calls_that_the_provider_failed_do_not_use_up_a_tasks_own_budget(store):
    bench = Bench(store, {"ops": {"task_budget": {"calls": 1, "tokens": 100}}})
    claim = bench.claim(bench.submit())
    for refund in (True, False, True):
        assert reserve(store, claim) is None
        budgets.release(store, claim.lease, "default", "429", refund=refund, excused=True)
    assert budgets.spent(store, "ops", "month").calls == 3


def test_a_call_larger_than_the_whole_budget_holds_up_nothing_else(store):
    bench = Bench(store, {"ops": {}, "other": {}}, budget={"tokens": 1_000, "per": "month"})
    claim = bench.claim(bench.submit())
    bench.end(claim, reserve(store, claim, tokens=5_000))
    assert "more than the whole budget" in bench.get(claim.task.id).reason
    signals.send(store, "other", "news", urgent=True)
    assert bench.claim().task.kind == "tick"


def test_room_that_a_woken_task_leaves_unused_goes_to_the_next(store):
    bench = Bench(store, monthly(tokens=150))
    first, *others = (bench.claim(bench.submit()) for _ in range(3))
    reserve(store, first)
    for claim in others:
        bench.end(claim, reserve(store, claim))
    journal.append(store, first.lease, 0, [reply(tokens=10)])
    lifecycle.cancel(store, others[0].task.id)
    assert bench.get(others[1].task.id).state == "queued"


@pytest.mark.parametrize("cure", ["reply", "apply"])
def test_a_backlog_spreads_out_over_an_outage_and_comes_back_when_it_ends(store, cure):
    bench = Bench(store)
    trial, waits = bench.claim(bench.submit()), []
    for _ in range(5):
        reserve(store, trial)
        budgets.release(store, trial.lease, "default", "503", refund=True, outage=True)
    for _ in range(40):
        claim = bench.claim(bench.submit())
        bench.end(claim, reserve(store, claim))
        waits.append(bench.get(claim.task.id).due - claim.task.started)
    assert max(waits) > 2 * waits[0]
    if cure == "reply":
        journal.append(store, trial.lease, 0, [reply()])
    else:
        bench.apply({"ops": {"concurrency": 5}})
    bench.expire("timers", "none")
    assert (len(records.find(store, state="queued")), bench.problems()) == (40, [])
    assert store.redis.keys(store.keys.starved("*")) == []


def test_a_backlog_stays_queued_behind_a_hundred_tasks_that_were_put_off(store):
    bench = Bench(store, {"ops": {"concurrency": 1}, "other": {}})
    backlog = [bench.submit() for _ in range(105)]
    while bench.rung():
        bench.run(Deferred(reason="429", seconds=3600))
    assert (len(records.find(store, state="queued")), bench.problems()) == (5, [])
    assert bench.run(task_id=bench.submit(agent="other")).agent == "other"
    lifecycle.cancel(store, backlog[0])
    assert bench.rung() == [backlog[100]]
    bench.expire("timers", *backlog)
    while bench.rung():
        bench.run()
    assert (len(records.find(store, agent="ops", state="done", limit=0)), bench.problems()) == (104, [])


def test_a_models_errors_do_not_use_up_the_attempts_that_a_task_has_for_its_own_faults(store):
    bench = Bench(store)
    task, states = bench.submit(), []
    for doubtful in (True, True, False, False, False):
        failed = Failed(code="any", message="It failed.", retry=True, doubtful=doubtful)
        states.append(bench.end(bench.claim(task), failed))
        bench.expire("timers", task)
    assert states == ["scheduled"] * 4 + ["failed"]
