"""Random histories on a real Redis, with `verify` as the oracle."""

import random
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.bench import Bench, reply
from tickover_schedules.scheduler.dispatch import dispatch
from tickover_store.agents import signals, ticks
from tickover_store.model.entries import TaskMessage
from tickover_store.model.errors import LeaseLost, NotFound, Refused
from tickover_store.model.outcomes import Deferred, Done, Failed, Waiting
from tickover_store.model.task import FINISHED, LEVELS, Request, new_id
from tickover_store.tasks import budgets, inbox, journal, leases, lifecycle, records, workers
from tickover_store.tasks.budgets import Reservation
from tickover_store.tasks.leases import ChildTask

CLOCK = {"second": "5ms", "minute": "10ms", "hour": "20ms", "day": "40ms"}
OUTCOMES = [
    Done(output="ok"),
    Done(output="QUIET"),
    Failed(code="flaky", message="Again.", retry=True),
    Failed(code="fatal", message="No."),
    Deferred(reason="stopping"),
    Deferred(reason="429", seconds=3600),
    Waiting(waiting_for="approval", request=Request(id="r"), seconds=3600),
    Waiting(waiting_for="children", until="any"),
    Waiting(waiting_for="children", until="all"),
]


class History:
    def __init__(self, store, seed):
        self.store, self.random = store, random.Random(seed)
        self.bench = Bench(store, self._agents(), slots=2, clock=CLOCK)
        self.claims = []  # stale ones too
        self.expired_signals = 0

    def _agents(self):
        a = {"concurrency": 1, "minute": {"enabled": self.random.random() < 0.8}}
        b = {"budget": {"tokens": self.random.choice([50, 300, 10**6])}}
        return {"a": a, "b": b} if self.random.random() < 0.85 else {"a": a}

    def _ids(self):
        return self.store.redis.zrange(self.store.keys.tasks, 0, -1) or ["none"]

    def _any(self):
        return self.random.choice(self._ids()[-12:])

    def _claim(self):
        return self.random.choice(self.claims[-4:])

    def submit(self):
        later = {"at": datetime.now(UTC) + timedelta(hours=1)} if self.random.random() < 0.2 else {}
        key = self.random.choice([None, None, "k1", "k2"])
        self.bench.submit(
            agent=self.random.choice("ab"), key=key, priority=self.random.randint(-1, 1), **later
        )

    def claim(self):
        if rung := self.bench.rung():
            self.claims.append(claim := self.bench.claim(self.random.choice(rung)))
            if claim.task.level == "minute":
                signals.bind(self.store, claim.lease, 2)

    def call_model(self):
        claim = self._claim()
        call = Reservation(id=new_id(), model="default", tokens=100)
        if refusal := budgets.reserve(self.store, claim.lease, call).refusal:
            self.bench.end(claim, refusal)
        elif self.random.random() < 0.3:
            for _ in range(5):  # enough to open the breaker
                budgets.release(self.store, claim.lease, "default", "503", refund=True, outage=True)
                budgets.reserve(self.store, claim.lease, call)
        else:
            journal.append(self.store, claim.lease, len(journal.read(self.store, claim.task.id)), [reply()])

    def spawn(self):
        child = ChildTask(step=self.random.choice("xyz"), agent=self.random.choice("ab"), input="part")
        leases.spawn(self.store, self._claim().lease, [child])

    def finish(self):
        self.bench.end(self._claim(), self.random.choice(OUTCOMES))

    def time_passes(self):
        self.bench.expire(self.random.choice(["leases", "rung", "timers"]), *self._ids()[-8:])

    def cancel(self):
        lifecycle.cancel(self.store, self._any())

    def requeue(self):
        lifecycle.requeue(self.store, self._any(), fresh=self.random.random() < 0.3)

    def decide(self):
        inbox.send(
            self.store,
            self._any(),
            TaskMessage(type=self.random.choice(["approve", "reject", "say"]), text="."),
        )

    def signal(self):
        signals.send(self.store, self.random.choice("ab"), "news", urgent=self.random.random() < 0.5)

    def tick(self):
        ticks.run_now(self.store, self.random.choice("ab"), self.random.choice(["minute", "hour", "day"]))

    def slot(self):
        level = self.random.choice(LEVELS)
        dispatch(self.store, self.bench.catalog, level, ticks.beat(self.store).levels[level].slot)

    def keep_passes(self):
        held = self.held_signals()
        self.store.redis.zadd(self.store.keys.finished, {self._any(): 0}, xx=True)
        self.store.run("log/expire", projections=[])
        self.expired_signals += held - self.held_signals()

    def held_signals(self):
        return sum(map(self.store.redis.llen, self.store.redis.keys(self.store.keys.bound("*"))))

    def pause(self):
        ticks.pause(self.store, self.random.choice("ab"), paused=self.random.random() < 0.3)

    def workers_change(self):
        if self.random.random() < 0.3:
            workers.deregister(self.store, "w2")
        else:
            self.bench.worker("w2", self.random.randint(0, 3))

    def apply(self):
        self.bench.apply(self._agents(), clock=CLOCK)

    def step(self):
        steps = [self.submit, self.claim, self.claim, self.claim, self.time_passes, self.cancel, self.requeue]
        steps += [self.decide, self.signal, self.tick, self.pause, self.workers_change, self.apply]
        steps += [self.slot, self.keep_passes]
        steps += [self.call_model, self.spawn, self.finish, self.finish, self.finish] * bool(self.claims)
        with suppress(LeaseLost, Refused, NotFound):
            self.random.choice(steps)()

    def drain(self):
        """With nothing in the way, every task ends and every level runs out of work."""
        self.bench.apply({"a": {}, "b": {}}, clock=CLOCK)
        for agent in "ab":
            ticks.pause(self.store, agent, paused=False)
        for _ in range(500):
            for index in ("leases", "timers"):
                self.bench.expire(index, *self._ids())
            due = [level for level in LEVELS if self.store.redis.exists(self.store.keys.due(level))]
            if not self.bench.rung() and not due:
                return
            for level in due if not self.bench.rung() else ():
                self.bench.tick(level)
            for task in self.bench.rung():
                claim = self.bench.claim(task)
                if claim.task.level == "minute":
                    signals.bind(self.store, claim.lease, 100)
                self.bench.end(claim)
        pytest.fail("It never came to rest.")


@pytest.mark.parametrize("seed", range(12))
def test_any_history_verifies_and_can_be_brought_to_an_end(store, seed):
    history = History(store, seed)
    for step in range(1, 301):
        history.step()
        assert store.redis.zcard(store.keys.leases) <= 2 + 3
        if step % 50 == 0:
            assert history.bench.problems() == []
    history.drain()

    assert history.bench.problems() == []
    states = Counter(task.state for task in records.find(store, limit=0))
    assert states["done"] > 0
    assert set(states) <= set(FINISHED)
    for family in ("lane", "ready", "assigned", "starved", "deferred", "turns"):
        assert store.redis.keys(getattr(store.keys, family)("*")) == []
    assert store.redis.keys(store.keys.signals("*")) == []
    assert history.held_signals() + history.expired_signals == len(history.bench.events("signal.received"))
    for agent in "ab":
        record = store.redis.hgetall(store.keys.agent(agent))
        assert all(
            int(record.get(f"{level}:work", 0)) <= int(record.get(f"{level}:cursor", 0)) for level in LEVELS
        )
