import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import groupby, pairwise

import pytest

from tests.bench import Bench
from tickover_schedules.scheduler import registration
from tickover_schedules.scheduler.dispatch import dispatch
from tickover_store.admin import health
from tickover_store.agents import registry, signals, ticks
from tickover_store.log import events
from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.outcomes import Done, Failed, Waiting
from tickover_store.model.task import Request
from tickover_store.model.times import to_ms
from tickover_store.tasks import lifecycle, records

CLOCK = {"second": "20ms", "minute": "40ms", "hour": "80ms", "day": "160ms"}
BROKEN = Failed(code="max_turns", message="Too long.")


@pytest.fixture
def bench(store):
    return Bench(store, clock=CLOCK)


def fate(bench, slot, level="minute"):
    [row] = [row for row in bench.slots(level) if to_ms(row.first) <= slot <= to_ms(row.last)]
    return row.reason or row.outcome


def read_signals(bench, outcome=None, count=10):
    claim = bench.claim()
    texts = [signal.text for signal in signals.bind(bench.store, claim.lease, count)]
    bench.end(claim, outcome)
    return texts


def until_it_runs(bench, level="minute"):
    while not bench.rung():
        bench.tick(level)


def test_an_idle_slot_writes_no_event_and_no_key(bench, store):
    bench.tick()
    before = (
        events.last_id(store),
        set(store.redis.keys(store.keys.prefix + "*")) | {store.keys.gaps("minute")},
    )
    slot = bench.tick()
    assert (
        events.last_id(store),
        set(store.redis.keys(store.keys.prefix + "*")) | {store.keys.gaps("minute")},
    ) == before
    assert fate(bench, slot) == "idle"


def test_each_slot_says_why_it_did_not_run_and_none_is_left_out(bench, store):
    expected = {bench.tick(): "idle"}
    signals.send(store, "ops", "one")
    expected[bench.tick()] = "ran"
    expected[bench.tick()] = "busy"
    read_signals(bench)
    ticks.pause(store, "ops")
    signals.send(store, "ops", "two")
    expected[bench.tick()] = expected[bench.tick()] = "paused"
    ticks.pause(store, "ops", paused=False)
    time.sleep(0.1)
    resumed = bench.tick()
    expected |= {resumed - 40: "missed", resumed: "ran"}

    assert {slot: fate(bench, slot) for slot in expected} == expected
    rows, period = bench.slots(), timedelta(milliseconds=40)
    assert all(after.first - before.last == period for before, after in pairwise(rows))
    assert all(row.count == (row.last - row.first) // period + 1 for row in rows)
    assert all(len(list(same)) == 1 for reason, same in groupby(row.reason for row in rows) if reason)
    assert bench.problems() == []


def test_many_dispatchers_of_one_slot_make_one_task_for_each_agent(store):
    bench = Bench(store, {"ops": {"minute": {"wake": "always"}}}, slots=0, clock={"minute": "1h"})
    registration.add(store, [f"a{n}" for n in range(ticks.BATCH + 20)], "ops", {})
    slot = ticks.beat(store).levels["minute"].slot
    store.redis.hset(store.keys.meta, "mark:minute", 0)
    for name in registry.names(store):  # as if they had been there when the slot began
        store.redis.hset(store.keys.agent(name), "minute:from", slot)
        store.redis.zadd(store.keys.due("minute"), {f"{name} minute": slot})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: dispatch(store, bench.catalog, "minute", slot), range(4)))
    assert sorted(task.agent for task in records.find(store, limit=0)) == registry.names(store)


@pytest.mark.parametrize("offset", [-40, 4_000_000, 1])
def test_a_slot_that_is_old_ahead_or_off_the_clock_does_nothing(bench, store, offset):
    slot = bench.tick()
    signals.send(store, "ops", "news")
    dispatch(store, bench.catalog, "minute", slot + offset)
    assert (ticks.mark(store, "minute"), records.find(store)) == (slot, [])


def test_a_tick_goes_ahead_of_tasks_and_past_the_agents_concurrency(store):
    bench = Bench(store, {"ops": {"concurrency": 1}}, slots=0, clock=CLOCK)
    bench.submit(priority=1_000_000_000)
    signals.send(store, "ops", "news")
    bench.tick()
    bench.worker("w", 1)
    assert bench.claim().task.kind == "tick"
    bench.worker("w", 2)
    assert bench.claim().task.kind == "task"


def test_a_held_task_starts_at_the_next_minute_slot(bench):
    task = bench.submit(next_tick=True)
    assert bench.rung() == []
    assert fate(bench, bench.tick()) == "ran"
    assert bench.rung() == [task]


def test_an_urgent_signal_during_a_tick_starts_another_as_it_ends(bench, store):
    signals.send(store, "ops", "one", urgent=True)
    first = bench.claim()
    signals.bind(store, first.lease, 10)
    for text, urgent in [("routine", False), ("two", True), ("later", False)]:
        signals.send(store, "ops", text, urgent=urgent)
    assert bench.rung() == []
    bench.end(first)
    assert [read_signals(bench, count=1), read_signals(bench, count=1), bench.rung()] == [
        ["routine"],
        ["two"],
        [],
    ]


def test_a_tick_that_waits_for_a_person_keeps_its_signals_and_frees_the_level(bench, store):
    signals.send(store, "ops", "one", urgent=True)
    read_signals(bench, Waiting(waiting_for="answer", request=Request(id="q", question="Well?")))
    signals.send(store, "ops", "two")
    bench.tick()
    assert read_signals(bench) == ["two"]


def test_results_wake_the_hour_and_the_day_once(bench):
    bench.run(task_id=bench.submit())
    for level in ("hour", "day"):
        bench.tick(level)
        assert bench.run(Done(output=f"the {level}")).level == level
    assert [fate(bench, bench.tick(level), level) for level in ("hour", "day")] == ["idle", "idle"]


def test_signals_that_keep_failing_are_set_aside_and_can_be_requeued(bench, store):
    signals.send(store, "ops", "poison")
    for _ in range(3):
        until_it_runs(bench)
        assert read_signals(bench, BROKEN) == ["poison"]
    [poisoned] = records.find(store)
    signals.send(store, "ops", "sound")
    until_it_runs(bench)
    assert read_signals(bench) == ["sound"]
    assert [problem for problem in health.status(store).problems if poisoned.id in problem]
    assert [event.data["first"] for event in bench.events("level.failing")] == [True, False, False]
    lifecycle.requeue(store, poisoned.id)
    assert read_signals(bench) == ["poison"]
    assert not [problem for problem in health.status(store).problems if poisoned.id in problem]


def test_a_providers_fault_never_sets_signals_aside(bench, store):
    signals.send(store, "ops", "news")
    for _ in range(4):
        until_it_runs(bench)
        assert read_signals(bench, Failed(code="auth", message="Revoked.", provider=True)) == ["news"]
    assert "has failed 4 times" in " ".join(health.status(store).problems)
    assert bench.events("tick.set_aside") == []


def test_a_spent_budget_absorbs_ticks_and_says_so_once(store):
    bench = Bench(store, {"ops": {"budget": {"calls": 0}}}, clock=CLOCK)
    signals.send(store, "ops", "news", urgent=True)
    assert (fate(bench, bench.tick()), bench.rung()) == ("budget", [])
    bench.tick()
    assert [event.data["unit"] for event in bench.events("budget.exhausted")] == ["calls"]
    assert any("budget of ops is used up" in problem for problem in health.status(store).problems)
    bench.apply({"ops": {"budget": {"calls": 1}}}, clock=CLOCK)
    assert not any("budget" in problem for problem in health.status(store).problems)


def test_a_level_with_its_own_period_runs_on_its_own_instants(store):
    bench = Bench(store, {"ops": {"hour": {"every": "130ms", "wake": "always"}}}, clock=CLOCK)
    until_it_runs(bench, "second")
    assert to_ms(bench.run().slot) % 130 == 0


def test_a_new_period_applies_forwards(bench, store):
    old = bench.tick()
    bench.apply(clock=CLOCK | {"minute": "70ms"})
    new = bench.tick()
    assert (new % 70, fate(bench, old), fate(bench, new)) == (0, "idle", "idle")
    assert [event.data["before"] for event in bench.events("clock.changed")] == [40]
    assert bench.problems() == []


def test_apply_is_idempotent_and_removal_cancels_work_but_keeps_history(store):
    bench = Bench(store, {"ops": {"minute": {"wake": "always"}}, "other": {}}, clock=CLOCK)
    unchanged = bench.apply({"ops": {"minute": {"wake": "always"}}, "other": {}}, clock=CLOCK)
    assert unchanged.model_dump() == {"added": [], "changed": [], "removed": [], "stored": False}
    slot, task = bench.tick(), bench.submit()
    assert bench.apply({"other": {}}, clock=CLOCK).removed == ["ops"]
    bench.tick()
    assert (bench.get(task).state, bench.rung(), fate(bench, slot)) == ("cancelled", [], "ran")
    assert (registry.names(store), bench.problems()) == (["other"], [])


def test_added_agents_follow_their_template(store):
    bench = Bench(store, {"ops": {"instructions": "Watch ${shop}.", "timezone": "${zone}"}})
    with pytest.raises(Refused, match="template that needs zone"):
        bench.submit()
    with pytest.raises(Invalid, match="--set zone="):
        registration.add(store, ["east"], "ops", {"shop": "the east"})
    assert registration.add(store, ["east"], "ops", {"shop": "the east", "zone": "Asia/Tokyo"}) == ["east"]
    with pytest.raises(Refused, match="taken"):
        registration.add(store, ["west", "east"], "ops", {"zone": "UTC"})
    bench.apply({"ops": {"instructions": "Guard ${shop}."}})
    assert bench.catalog.agent("east").instructions == "Guard the east."
    with pytest.raises(Invalid, match="agents remove east"):
        bench.apply({"other": {}})
    registration.remove(store, "east")
    assert registry.names(store) == ["ops"]


def test_a_slot_that_runs_during_an_apply_is_accounted_for_once(store, monkeypatch):
    bench = Bench(store, {"ops": {"minute": {"wake": "always"}}}, clock=CLOCK)
    define = registry.define

    def define_after_a_slot(*arguments):
        bench.tick()
        bench.tick()
        return define(*arguments)

    monkeypatch.setattr(registry, "define", define_after_a_slot)
    bench.apply({"ops": {"minute": {"wake": "always"}, "timezone": "Asia/Tokyo"}}, clock=CLOCK)
    bench.run()
    bench.tick()
    assert bench.problems() == []


def test_a_crowd_of_held_tasks_is_released_in_batches(store):
    bench = Bench(store, clock=CLOCK, slots=0)
    held = [bench.submit(next_tick=True) for _ in range(230)]
    bench.tick()
    assert 0 < len(records.find(store, state="queued", limit=0)) < len(held)
    assert bench.problems() == []
    bench.expire("timers", "none")
    assert [task.id for task in records.find(store, state="queued", limit=0)] == held[::-1]


def test_no_task_of_an_agent_starts_while_it_is_being_removed(store):
    bench = Bench(store, slots=1)
    for _ in range(510):
        bench.submit()
    assert store.run("agents/unregister", name="ops", skip_ranges={})
    bench.worker("w", 4)
    assert bench.rung() == []
    bench.apply({"other": {}})
    assert {task.state for task in records.find(store, limit=0)} == {"cancelled"}
