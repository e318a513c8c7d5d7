"""A failed tick is resumed, set aside or left to expire, whatever happened to its level meanwhile."""

import pytest

from tests.bench import Bench
from tickover_store.admin import health
from tickover_store.agents import signals, ticks
from tickover_store.model import limits
from tickover_store.model.outcomes import Done, Failed, Waiting
from tickover_store.model.task import Request
from tickover_store.tasks import lifecycle, records

CLOCK = {"second": "20ms", "minute": "40ms", "hour": "80ms", "day": "160ms"}
BROKEN = Failed(code="max_turns", message="Too long.")
ASKING = Waiting(waiting_for="answer", request=Request(id="q"), seconds=3600)


def take_signal(bench, text="news"):
    signals.send(bench.store, "ops", text, urgent=True)
    claim = bench.claim()
    signals.bind(bench.store, claim.lease, 10)
    return claim


def fail_after_a_wait(bench, claim):
    bench.end(claim, ASKING)
    bench.expire("timers", claim.task.id)
    bench.run(BROKEN, claim.task.id)


def problems(bench):
    return " ".join(health.status(bench.store).problems)


def test_a_tick_that_fails_after_a_wait_backs_off_alerts_and_is_resumed(store):
    bench = Bench(store, clock=CLOCK)
    claim = take_signal(bench)
    fail_after_a_wait(bench, claim)
    assert [event.data["first"] for event in bench.events("level.failing")] == [True]
    while not bench.rung():
        bench.tick()
    assert bench.run().id == claim.task.id
    assert (claim.task.id in problems(bench), bench.problems()) == (False, [])


def test_if_another_tick_has_its_level_it_is_set_aside_and_still_alerts(store):
    bench = Bench(store)
    first = take_signal(bench)
    bench.end(first, ASKING)
    take_signal(bench, "more")
    bench.expire("timers", first.task.id)
    bench.run(BROKEN, first.task.id)
    assert [event.task for event in bench.events("tick.set_aside")] == [first.task.id]
    assert (len(bench.events("level.failing")), bench.problems()) == (1, [])


def test_an_older_digest_that_is_resumed_does_not_bring_back_results_that_a_newer_one_covered(store):
    bench = Bench(store)
    older = bench.claim(ticks.run_now(store, "ops", "hour").id)
    bench.end(older, ASKING)
    bench.run(task_id=bench.submit())
    newer = bench.claim(ticks.run_now(store, "ops", "hour").id)
    bench.end(newer)
    bench.expire("timers", older.task.id)
    bench.run(BROKEN)
    assert bench.run(task_id=ticks.run_now(store, "ops", "hour").id).id == older.task.id
    assert bench.claim(ticks.run_now(store, "ops", "hour").id).window.after == newer.window.through


@pytest.mark.parametrize("fails_first", [True, False])
def test_the_signals_of_a_failed_tick_stay_in_sight_when_its_level_is_turned_off(store, fails_first):
    bench = Bench(store)
    claim = take_signal(bench)
    steps = [lambda: bench.end(claim, BROKEN), lambda: bench.apply({"ops": {"minute": {"enabled": False}}})]
    for step in steps if fails_first else reversed(steps):
        step()
    assert ("set aside" in problems(bench), "backing off" in problems(bench)) == (True, False)
    assert bench.problems() == []


def test_removing_an_agent_drops_its_failed_ticks(store):
    bench = Bench(store)
    aside = take_signal(bench)
    bench.end(aside, ASKING)
    current = take_signal(bench, "more")
    bench.expire("timers", aside.task.id)
    bench.run(BROKEN, aside.task.id)
    bench.end(current, BROKEN)
    bench.apply({"other": {}})
    assert "tick" not in problems(bench).replace("nothing ticks", "").replace("tickover", "")
    assert set(store.redis.zrange(store.keys.finished, 0, -1)) == {aside.task.id, current.task.id}


def test_mending_the_model_ends_the_backoff(store):
    bench = Bench(store, clock={"minute": "1h"})
    claim = take_signal(bench)
    bench.end(claim, Failed(code="not_found", message="404.", provider=True))
    bench.apply(
        clock={"minute": "1h"}, models={"default": {"base_url": "http://127.0.0.1:9/v2", "name": "m"}}
    )
    signals.send(store, "ops", "more", urgent=True)
    assert bench.rung() == [claim.task.id]


def test_the_second_level_does_not_overfill_the_inbox(store):
    bench = Bench(store, {"ops": {"second": {"prompt": "Look."}, "minute": {"enabled": False}}})
    store.redis.rpush(store.keys.signals("ops"), *['{"seq":1}'] * limits.BACKLOG)
    tick = bench.run(Done(output="Trouble."), ticks.run_now(store, "ops", "second").id)
    assert store.redis.llen(store.keys.signals("ops")) == limits.BACKLOG
    assert records.get(store, tick.id).output == "Trouble."


def test_cancel_clears_a_level_that_gave_up_and_has_no_work_to_recover_with(store):
    bench = Bench(store)
    for _ in range(3):
        tick = bench.run(BROKEN, ticks.run_now(store, "ops", "hour").id)
    assert tick.id in problems(bench)
    lifecycle.cancel(store, tick.id)
    assert tick.id not in problems(bench)


def test_dropping_a_failed_ticks_signals_is_logged_once(store):
    bench = Bench(store)
    claim = take_signal(bench)
    bench.end(claim, BROKEN)
    for _ in range(2):
        lifecycle.cancel(store, claim.task.id)
    assert [event.data for event in bench.events("tick.dropped")] == [{"level": "minute", "signals": 1}]
