"""Work on a large backlog goes in steps that do not grow with it, and is finished without its caller."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.bench import Bench, reply
from tests.store.tasks.test_budgets import monthly, reserve
from tickover_store.agents import ticks
from tickover_store.log import events
from tickover_store.model.actor import Actor
from tickover_store.model.entries import Note, TaskMessage
from tickover_store.model.errors import Refused
from tickover_store.model.outcomes import Deferred, Failed, Waiting
from tickover_store.model.selection import TaskFilter
from tickover_store.model.task import Request
from tickover_store.tasks import bulk, inbox, journal, leases, lifecycle, records, selection, workers
from tickover_store.tasks.leases import ChildTask

MANY = 300
MOST_EVENTS = 150


@pytest.fixture
def steps(store, monkeypatch):
    """How many events each script has logged."""
    counts, run = [], type(store).run

    def counting(self, name, /, **arguments):
        before = int(store.redis.hget(store.keys.meta, "events") or 0)
        result = run(self, name, **arguments)
        counts.append(int(store.redis.hget(store.keys.meta, "events")) - before)
        return result

    monkeypatch.setattr(type(store), "run", counting)
    return counts


def states(store, **where):
    return Counter(task.state for task in records.find(store, limit=0, **where))


def sweep_until_done(store):
    for _ in range(200):
        workers.sweep(store)
        if not store.redis.exists(store.keys.bulk):
            return
    pytest.fail("The sweep did not finish it.")


def large_map(bench):
    parent = bench.claim(bench.submit())
    items = [ChildTask(step=str(n), agent="ops", input="x") for n in range(MANY)]
    children = leases.spawn(bench.store, parent.lease, items)
    bench.end(parent, Waiting(waiting_for="children", until="all"))
    return parent.task.id, children


def starve(bench, count, tokens=100):
    ids = [bench.submit() for _ in range(count)]
    while bench.rung():
        claim = bench.claim()
        bench.end(claim, reserve(bench.store, claim, tokens))
    return ids


def work_off(bench, tokens=100):
    """Returns how many tasks were started."""
    started = 0
    while bench.rung() or (sweep_until_done(bench.store) or bench.rung()):
        claim, started = bench.claim(), started + 1
        if not (refusal := reserve(bench.store, claim, tokens)):
            journal.append(bench.store, claim.lease, 0, [reply(tokens // 2)])
        bench.end(claim, refusal)
    return started


def test_a_large_family_is_cancelled_in_short_steps(store, steps):
    bench = Bench(store)
    parent, _ = large_map(bench)
    steps.clear()
    lifecycle.cancel(store, parent)
    assert max(steps) < MOST_EVENTS
    assert (states(store), bench.problems()) == ({"cancelled": MANY + 1}, [])


def test_a_cancel_whose_caller_dies_starts_no_descendant_and_is_finished_by_the_sweep(store):
    bench = Bench(store)
    parent, _ = large_map(bench)
    assert store.acting(Actor("ann", "command")).act("tasks/cancel", id=parent, message="No.")["more"]
    assert bench.claim() is None
    assert bench.problems() == []
    sweep_until_done(store)
    assert states(store) == {"cancelled": MANY + 1}
    assert {event.data["actor"] for event in bench.events("task.cancelled")} == {"ann"}


@pytest.mark.parametrize("fresh", [False, True])
def test_a_requeue_that_overtakes_a_cancel_keeps_its_new_children(store, fresh):
    bench = Bench(store, {"ops": {}, "other": {}})
    parent, children = large_map(bench)
    store.run("tasks/cancel", id=parent, message="No.")
    store.run("tasks/requeue", id=parent, fresh=fresh, request="r")
    while parent not in bench.rung():
        if claim := bench.claim():
            bench.end(claim)
    [new] = leases.spawn(store, bench.claim(parent).lease, [ChildTask(step="n", agent="other", input="x")])
    sweep_until_done(store)
    assert (bench.get(new).state, bench.problems()) == ("queued", [])
    assert bench.get(children[-1]).state == ("cancelled" if fresh else "queued")


def test_a_large_family_that_has_ended_has_nothing_to_cancel(store):
    bench = Bench(store, slots=1)
    parent = bench.claim(bench.submit())
    items = [ChildTask(step=str(n), agent="ops", input="x") for n in range(500)]
    leases.spawn(store, parent.lease, items)
    bench.end(parent)
    assert lifecycle.cancel(store, parent.task.id).state == "done"
    with pytest.raises(Refused, match="already ended as done"):
        lifecycle.cancel(store, parent.task.id)


def test_a_removal_whose_caller_dies_is_finished_by_the_sweep(store, steps):
    bench = Bench(store, {"ops": {}, "other": {}})
    large_map(bench)
    steps.clear()
    assert store.run("agents/unregister", name="ops", skip_ranges={})
    sweep_until_done(store)
    assert max(steps) < MOST_EVENTS
    assert (states(store), bench.problems()) == ({"cancelled": MANY + 1}, [])
    assert store.redis.zrange(store.keys.agents, 0, -1) == ["other"]


def test_a_task_that_went_with_its_agent_comes_back_at_its_own_time(store):
    bench, at = Bench(store), datetime.now(UTC).replace(microsecond=0) + timedelta(days=7)
    task = bench.submit(at=at)
    bench.apply({"other": {}})
    bench.apply()
    back = lifecycle.requeue(store, task)
    assert (back.state, back.due, bench.problems()) == ("scheduled", at, [])


def test_held_tasks_are_released_in_short_steps_and_later_ones_stay(store, steps):
    bench = Bench(store, slots=0)
    for _ in range(MANY):
        bench.submit(next_tick=True)
    ticks.run_now(store, "ops", "minute")
    bench.submit(next_tick=True)
    sweep_until_done(store)
    assert max(steps) < MOST_EVENTS
    assert states(store, kind="task") == {"queued": MANY, "scheduled": 1}


def test_the_children_of_an_expired_task_follow_it(store):
    bench = Bench(store, slots=1)
    parent = bench.claim(bench.submit())
    items = [ChildTask(step=str(n), agent="ops", input="x") for n in range(500)]
    leases.spawn(store, parent.lease, items)
    lifecycle.cancel(store, parent.task.id)
    store.redis.zadd(store.keys.finished, dict.fromkeys(store.redis.zrange(store.keys.tasks, 0, -1), 2**50))
    store.redis.zadd(store.keys.finished, {parent.task.id: 0})
    store.run("log/expire", projections=[])
    sweep_until_done(store)
    assert store.redis.zcount(store.keys.finished, 0, store.now()) == 500
    assert store.redis.keys(store.keys.children("*")) == []


@pytest.mark.parametrize(("scope", "more"), [("agent", 1), ("namespace", 1), ("agent", 130)])
def test_raising_a_budget_starts_as_many_tasks_as_it_has_room_for(store, steps, scope, more):
    def limit(calls):
        budget = {"calls": calls, "per": "month"}
        return {"agents": {"ops": {"budget": budget}}} if scope == "agent" else {"budget": budget}

    bench = Bench(store, **limit(1))
    reserve(store, first := bench.claim(bench.submit()))
    bench.end(first)
    ids = starve(bench, MANY)
    bench.apply(**limit(1 + more))
    assert work_off(bench) == more
    assert max(steps) < MOST_EVENTS
    assert (states(store)["waiting"], bench.problems()) == (MANY - more, [])
    assert bench.get(ids[0]).state == "done"
    bench.apply()
    work_off(bench)
    assert states(store) == {"done": MANY + 1}


def test_a_new_period_starts_only_what_fits_and_the_most_urgent_first(store):
    bench = Bench(store, monthly(calls=2))
    for _ in range(2):
        reserve(store, claim := bench.claim(bench.submit()))
        bench.end(claim)
    ids = starve(bench, 20)
    claim = bench.claim(bench.submit(priority=5))
    bench.end(claim, reserve(store, claim))
    store.redis.delete(store.keys.spend("ops"))
    bench.expire("timers", *ids, claim.task.id)
    assert work_off(bench) == 2
    assert [bench.get(each).state for each in (claim.task.id, *ids[:2])] == ["done", "done", "waiting"]
    assert bench.problems() == []


def test_room_in_one_budget_starts_nothing_that_another_holds(store):
    bench = Bench(store, monthly(calls=1), budget={"calls": 1})
    reserve(store, first := bench.claim(bench.submit()))
    bench.end(first)
    [task, *_] = starve(bench, 30)
    bench.apply(monthly(calls=100), budget={"calls": 1})
    assert work_off(bench) == 0
    assert "the namespace" in bench.get(task).reason
    bench.apply(monthly(calls=100), budget={"calls": 3})
    assert work_off(bench) == 2


@pytest.mark.parametrize("tokens", [950, 5_000])
def test_waiting_tasks_go_on_when_a_change_makes_their_calls_smaller(store, tokens):
    bench = Bench(store, monthly(tokens=1_000))
    reserve(store, first := bench.claim(bench.submit()))
    bench.end(first)
    starve(bench, 5, tokens)
    bench.apply({"ops": monthly(tokens=1_000)["ops"] | {"instructions": "Less."}})
    work_off(bench, tokens=10)
    assert states(store) == {"done": 6}


def test_a_selection_whose_caller_dies_starts_none_of_its_tasks_and_is_finished(store):
    bench = Bench(store)
    ids = [bench.submit() for _ in range(MANY)]
    next(bulk.carry_out(store, "cancel", ids, TaskFilter()))
    spared = bench.submit()
    assert bench.claim() is None
    bulk.finish(store)
    assert (states(store), bench.rung()) == ({"cancelled": MANY, "queued": 1}, [spared])
    assert store.redis.keys(store.keys.selection("*")) + store.redis.keys(store.keys.cancelling) == []


def test_a_task_that_has_left_the_chosen_state_is_skipped(store):
    bench, wanted = Bench(store), TaskFilter(states=("queued",))
    ids = [bench.submit() for _ in range(2)]
    chosen = selection.to_cancel(store, wanted)
    bench.claim(ids[0])
    skipped, cancelled = bulk.carry_out(store, "cancel", chosen, wanted)
    assert (skipped.id, "is now running" in skipped.why, cancelled.state) == (ids[0], True, "cancelled")


def test_tasks_are_chosen_by_agent_state_error_and_time(store):
    bench = Bench(store, {"ops": {}, "other": {}})
    old = bench.run(Failed(code="model_error", message="The Key is wrong."), bench.submit()).id
    store.redis.hincrby(store.keys.task(old), "finished", -7_200_000)
    new = bench.run(Failed(code="timeout", message="Slow."), bench.submit(agent="other")).id
    cancelled = lifecycle.cancel(store, bench.submit()).id
    queued, tick = bench.submit(), ticks.run_now(store, "ops", "minute").id
    hour_ago = datetime.now(UTC) - timedelta(hours=1)
    for where, expected in [
        ({}, [old, new]),
        ({"agent": "other"}, [new]),
        ({"error": "timeout"}, [new]),
        ({"error": "key IS"}, [old]),
        ({"since": hour_ago, "states": ("failed", "cancelled")}, [new, cancelled]),
        ({"before": hour_ago}, [old]),
    ]:
        assert selection.to_requeue(store, TaskFilter(**where)) == expected
    assert selection.to_cancel(store, TaskFilter(agent="ops")) == [queued]
    assert selection.to_cancel(store, TaskFilter(kind="tick")) == [tick]


def test_a_delegated_task_is_requeued_before_its_parent(store):
    bench, wanted = Bench(store), TaskFilter(states=("cancelled",))
    parent = bench.claim(bench.submit())
    [child] = leases.spawn(store, parent.lease, [ChildTask(step="s", agent="ops", input="x")])
    lifecycle.cancel(store, parent.task.id)
    after = events.last_id(store)
    list(bulk.carry_out(store, "requeue", selection.to_requeue(store, wanted), wanted))
    assert [(event.type, event.task) for event in events.scan(store, after)] == [
        ("bulk.requeued", None),
        ("task.requeued", child),
        ("task.requeued", parent.task.id),
    ]


def test_a_decision_finds_the_one_waiting_step_of_a_large_family(store):
    bench = Bench(store, {"ops": {}, "other": {}})
    parent = bench.claim(bench.submit())
    items = [ChildTask(step=str(n), agent="ops" if n < 600 else "other", input="x") for n in range(601)]
    last = leases.spawn(store, parent.lease, items[:2] + items[600:])[-1]
    leases.spawn(store, parent.lease, items)
    store.redis.zadd(store.keys.children(parent.task.id), {last: 10**9})
    bench.end(parent, Waiting(waiting_for="children", until="all"))
    bench.run(Waiting(waiting_for="approval", request=Request(id="r")), last)
    inbox.send(store, parent.task.id, TaskMessage(type="approve"))
    assert bench.get(last).state == "queued"


@pytest.mark.parametrize("length", [500, 1_201])
def test_a_claim_has_all_of_a_long_journal(store, length):
    bench, notes = Bench(store), [Note(name=str(n), data={}) for n in range(length)]
    claim = bench.claim(bench.submit())
    journal.append(store, claim.lease, 0, notes)
    bench.expire("leases", claim.task.id)
    assert bench.claim().journal == notes


def test_a_task_that_changes_state_while_tasks_are_chosen_is_still_found(store, monkeypatch):
    monkeypatch.setattr(selection, "_PAGE", 2)
    bench = Bench(store, {"ops": {"concurrency": 9}}, slots=9)
    made = [bench.submit() for _ in range(9)]
    running, run = [bench.claim(task) for task in made[4:]], type(store).run

    def while_tasks_move(self, name, /, **arguments):
        if name == "tasks/page_by_state" and running:
            bench.end(running.pop(), Deferred(reason="429", seconds=3600))
        return run(self, name, **arguments)

    monkeypatch.setattr(type(store), "run", while_tasks_move)
    assert selection.to_cancel(store, TaskFilter()) == made


def test_undoing_a_bulk_cancel_keeps_times_and_a_fresh_parent_gets_no_old_children(store):
    bench = Bench(store)
    parent = bench.claim(bench.submit())
    leases.spawn(store, parent.lease, [ChildTask(step="one", agent="ops", input="Go")])
    later = bench.get(bench.submit(at=datetime.now(UTC) + timedelta(days=7)))
    list(bulk.carry_out(store, "cancel", selection.to_cancel(store, TaskFilter()), TaskFilter()))
    cancelled = TaskFilter(states=("cancelled",))
    chosen = selection.to_requeue(store, cancelled, fresh=True)
    assert chosen == [parent.task.id, later.id]
    assert all(
        isinstance(each, bulk.SkippedTask) for each in bulk.carry_out(store, "requeue", chosen, TaskFilter())
    )
    list(bulk.carry_out(store, "requeue", chosen, cancelled))
    assert (bench.get(later.id).state, bench.get(later.id).due) == ("scheduled", later.due)
