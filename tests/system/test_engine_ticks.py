"""Beats that double up, freeze, stop and restart, and the slots that must still add up."""

import re
import time
from datetime import timedelta
from itertools import pairwise

import pytest

from tests.system.engine import FILES, agent, assert_sound, let_go, lingering, play, wait_gone
from tickover.testing import System, ToolUse, by_turn, wait_until
from tickover_schedules.scheduler import timeline
from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.admin import health
from tickover_store.agents import ticks
from tickover_store.tasks import lifecycle, records

FAST = '[clock]\nsecond = "0.25s"\nminute = "0.5s"\nhour = "1s"\nday = "2s"\n'
IDLE = '[agents.idle]\ninstructions = "Wait."\nsecond.prompt = "Look."\n'
PERIOD = timedelta(seconds=0.5)


def eager(name):
    return agent(name, 'minute.wake = "always"')


@pytest.fixture(scope="module")
def system():
    with System(FAST + IDLE, files=FILES, concurrency=2) as system:
        yield system
        assert_sound(system)


def slots(system, name, level="minute"):
    return timeline.slots(system.store, Catalog(system.store), name, level)


def runs(system, name):
    return records.find(system.store, agent=name, kind="tick", limit=0)[::-1]


def more_runs(system, name, count):
    wanted = len(runs(system, name)) + count
    wait_until(lambda: len(runs(system, name)) >= wanted, f"{count} more ticks of {name}")


def more_slots(system, count, level="minute"):
    for _ in range(count):
        mark = ticks.mark(system.store, level)
        wait_until(lambda: ticks.mark(system.store, level) > mark, f"the next {level}")  # noqa: B023


def assert_every_slot_counts_once(system, name):
    rows = system.rows("ticks", name, "--level", "minute", "--limit", 0)
    found = slots(system, name)
    assert len(found) >= len(rows) - 1 > 0
    assert all(row.last - row.first == (row.count - 1) * PERIOD for row in found)
    assert all(after.first - before.last == PERIOD for before, after in pairwise(found))
    ran = [task.slot for task in runs(system, name)]
    assert len(ran) == len(set(ran))


def test_an_idle_agent_costs_no_request_no_process_and_no_growth(start_system):
    system = start_system(FAST + IDLE)
    redis = system.store.redis

    def footprint():
        # On a busy machine a slot may come late and leave a gap, and a role may be missed for a moment.
        keys = [key for key in redis.keys("tickover:*") if not re.search(":(gaps:|projecting:|alerts)", key)]
        length = {"hash": redis.hlen, "zset": redis.zcard, "stream": redis.xlen, "list": redis.llen}
        return {key: length.get(redis.type(key), redis.exists)(key) for key in keys}

    more_slots(system, 2, "day")
    wait_until(lambda: len(system.worker.descendants()) == 2, "the fork server")
    before, processes = footprint(), system.worker.descendants()
    more_slots(system, 2, "day")
    assert (footprint(), system.worker.descendants()) == (before, processes)
    assert not any(process.cpu_times().children_user for process in processes)
    assert (system.model.requests, records.find(system.store)) == ([], [])
    for level in ("second", "minute", "hour", "day"):
        assert {row.outcome for row in slots(system, "idle", level)} == {"absorbed"}


def test_two_beats_started_before_redis_and_frozen_in_turn_run_each_slot_once(system):
    system.apply(FAST + IDLE + eager("twice"))
    system.beat.kill()
    system.redis.kill()
    other = system.start("beat")
    system.beat.start()
    system.redis.start()
    more_runs(system, "twice", 3)
    other.freeze()
    more_runs(system, "twice", 3)
    system.beat.freeze()
    time.sleep(5 * PERIOD.total_seconds())
    other.thaw()
    system.beat.thaw()
    more_runs(system, "twice", 3)
    assert other.stop() == 0

    assert_every_slot_counts_once(system, "twice")
    assert max(row.count for row in slots(system, "twice") if row.reason == "missed") >= 3


def test_applying_again_duplicates_nothing_and_old_schedules_never_fire(system):
    system.configure(FAST + eager("kept") + eager("edited") + eager("deleted"))
    for _ in range(3):
        system.cli("apply")
    more_runs(system, "deleted", 2)
    assert len(system.events("agent.added", agent="kept")) == 1
    assert system.events("agent.changed", agent="kept") == []

    system.apply(FAST + eager("kept") + agent("edited"))
    more_slots(system, 2)  # a slot that was already wanted may still come
    before = {name: [task.id for task in runs(system, name)] for name in ("edited", "deleted")}
    more_runs(system, "kept", 3)
    assert before == {name: [task.id for task in runs(system, name)] for name in before}
    assert_every_slot_counts_once(system, "kept")
    assert len(system.rows("events", "--agent", "deleted", "--type", "task.submitted")) == len(
        before["deleted"]
    )


def test_ticks_the_sweep_and_cancel_go_on_while_every_slot_is_taken(system):
    system.apply(FAST + agent("slow"))
    play(system, "slow job", by_turn(ToolUse("linger", {"name": "full"}), "done"))
    first, second = system.submit("slow", "slow job"), system.submit("slow", "slow job")
    lingering(system, "full", 2)
    delayed = system.submit("slow", "delayed job", at=second.created + timedelta(seconds=3))

    more_slots(system, 4, "second")
    system.wait(delayed, "queued")
    attempts = system.worker.descendants()
    lifecycle.cancel(system.store, first.id)
    assert system.wait(delayed).state == "done"
    assert system.wait(second, "running", timeout=0)
    wait_until(lambda: len(system.worker.descendants()) == len(attempts) - 2, "the cancelled tree to end")
    let_go(system, "full")
    wait_gone(lingering(system, "full"))


def test_status_says_so_when_only_beat_has_stopped(system):
    system.apply(FAST + IDLE)
    wait_until(lambda: health.status(system.store).healthy, "a healthy system")
    assert system.beat.stop() == 0
    time.sleep(4)
    status = system.cli("status", status=1)
    assert not status["healthy"]
    assert "beat" in status["problems"][0]
    system.beat.start()
    wait_until(lambda: health.status(system.store).healthy, "a healthy system")


def test_a_finished_slot_does_not_run_again_when_everything_restarts_within_its_period(system):
    now = system.store.now() // 1000
    soon = range(now + 4, now + 60)
    day = next(seconds for start in soon for seconds in range(3600, 10**5) if start % seconds == 0)
    clock = FAST.replace('day = "2s"', f'day = "{day}s"')
    system.apply(clock + '[agents.daily]\ninstructions = "Report."\nday.wake = "always"\n')
    [tick] = wait_until(lambda: runs(system, "daily"), "the day's tick")
    assert system.wait(tick).state == "done"

    everything = [system.redis, system.beat, system.worker, system.projector]
    for process in everything:
        process.kill()
    for process in everything:
        process.start(wait=process is system.redis)
    more_slots(system, 3, "hour")
    assert [task.id for task in runs(system, "daily")] == [tick.id]
    assert [row.task for row in slots(system, "daily", "day") if row.outcome == "ran"] == [tick.id]
