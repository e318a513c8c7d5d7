"""The task machine on a real Redis, held step by step against a plain model of it."""

from contextlib import suppress
from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.bench import Bench, reply
from tickover_store.model.entries import TaskMessage
from tickover_store.model.errors import LeaseLost, Refused
from tickover_store.model.outcomes import Deferred, Done, Failed, Waiting
from tickover_store.model.task import FINISHED, Request, new_id
from tickover_store.redis.store import Store
from tickover_store.tasks import budgets, inbox, journal, leases, lifecycle, records
from tickover_store.tasks.budgets import Reservation
from tickover_store.tasks.leases import ChildTask

MAX_ATTEMPTS, MOST_LOSSES, MOST_TASKS = 2, 10, 8
PICK = st.integers(0, 1000)


@dataclass(eq=False)
class Expected:
    """What a task should be, by the rules in docs/architecture.md."""

    id: str
    parent: "Expected | None" = None
    state: str = "queued"
    waiting_for: str | None = None
    attempts: int = 0
    attempts_left: int = MAX_ATTEMPTS
    in_attempt: bool = False
    losses: int = 0
    calls: int = 0
    request: str | None = None
    claim: object = None

    def move(self, state, waiting_for=None):
        self.state, self.waiting_for, self.claim = state, waiting_for, None

    def descends_from(self, other):
        return self.parent is not None and (self.parent is other or self.parent.descends_from(other))


def needs(*states):
    return precondition(lambda self: any(task.state in states for task in self.tasks))


class TaskMachine(RuleBasedStateMachine):
    def __init__(self, url):
        super().__init__()
        self.store = Store(url, f"model-{new_id()}")
        self.tasks, self.claims = [], []
        self.budget, self.charged = 2, 0
        self.bench = Bench(self.store, self.agents(), slots=50)

    def agents(self):
        limits = {"budget": {"calls": self.budget, "per": "month"}, "max_attempts": MAX_ATTEMPTS}
        return {"ops": limits | {"concurrency": 50}}

    def pick(self, number, *states):
        fitting = [task for task in self.tasks if task.state in states or not states]
        return fitting[number % len(fitting)]

    def end(self, task, outcome, *state):
        self.bench.end(task.claim, outcome)
        task.move(*state)

    @initialize()
    def begin(self):
        self.submit()
        self.submit()

    @precondition(lambda self: len(self.tasks) < MOST_TASKS)
    @rule()
    def submit(self):
        key = new_id()
        self.tasks.append(Expected(self.bench.submit(key=key)))
        assert self.bench.submit(key=key) == self.tasks[-1].id

    @needs("queued")
    @rule()
    def claim(self):
        for task in self.tasks:
            if task.state == "queued":
                task.state, task.claim = "running", self.bench.claim(task.id)
                self.claims.append(task.claim)
                assert len(task.claim.journal) == task.calls
                if not task.in_attempt:
                    task.in_attempt = True
                    task.attempts, task.attempts_left = task.attempts + 1, task.attempts_left - 1

    @needs("running")
    @rule(number=PICK, answered=st.booleans())
    def call_the_model(self, number, answered):
        """A call that is never answered stays charged."""
        task = self.pick(number, "running")
        call = Reservation(id=new_id(), model="default", tokens=10)
        refusal = budgets.reserve(self.store, task.claim.lease, call).refusal
        assert bool(refusal) == (self.charged >= self.budget)
        if refusal:
            return self.end(task, refusal, "waiting", "budget")
        self.charged += 1
        if not answered:
            return self.lose(task)
        for _ in range(2):  # as after a reply from Redis that was lost
            journal.append(self.store, task.claim.lease, task.calls, [reply()])
        task.calls += 1
        return None

    @rule(more=st.integers(1, 2))
    def raise_the_budget(self, more):
        self.budget += more
        self.bench.apply(self.agents())

    @needs("running")
    @rule(number=PICK, how=st.sampled_from(["done", "fatal", "retry", "defer", "ask", "ask"]))
    def finish(self, number, how):
        task = self.pick(number, "running")
        if how == "done":
            self.end(task, Done(output="ok"), "done")
        elif how == "defer":
            self.end(task, Deferred(reason="later", seconds=3600), "scheduled")
        elif how == "ask":
            task.request = new_id()
            wait = Waiting(waiting_for="approval", request=Request(id=task.request, tool="t"), seconds=3600)
            self.end(task, wait, "waiting", "approval")
        else:
            again = how == "retry" and task.attempts_left > 0
            failure = Failed(code="error", message="No.", retry=how == "retry")
            self.end(task, failure, "scheduled" if again else "failed")
            task.in_attempt = False

    @needs("running")
    @rule(number=PICK)
    def spawn(self, number):
        parent = self.pick(number, "running")
        if len(self.tasks) < MOST_TASKS:
            child = [ChildTask(step=new_id(), agent="ops", input="part")]
            [made], [again] = (leases.spawn(self.store, parent.claim.lease, child) for _ in range(2))
            assert made == again
            self.tasks.append(Expected(made, parent))

    @needs("running")
    @rule(number=PICK)
    def lose_its_worker(self, number):
        self.lose(self.pick(number, "running"))

    def lose(self, task):
        self.bench.expire("leases", task.id)
        task.losses += 1
        task.move("queued" if task.losses <= MOST_LOSSES else "failed")

    @precondition(lambda self: self.stale_claims())
    @rule(number=PICK)
    def act_under_a_stale_lease(self, number):
        stale = self.stale_claims()
        lease = stale[number % len(stale)].lease
        with pytest.raises(LeaseLost):
            journal.append(self.store, lease, 0, [reply()])
        with pytest.raises(LeaseLost):
            budgets.reserve(self.store, lease, Reservation(id=new_id(), model="default", tokens=10))
        with suppress(LeaseLost):  # to repeat its last ending is allowed, and changes nothing
            leases.finish(self.store, lease, Done(output="stale"))

    def stale_claims(self):
        return [claim for claim in self.claims if not any(task.claim is claim for task in self.tasks)]

    @needs("scheduled", "waiting")
    @rule(number=PICK)
    def reach_its_time(self, number):
        task = self.pick(number, "scheduled", "waiting")
        if task.waiting_for != "budget":
            self.bench.expire("timers", task.id)
            task.move("queued")

    @rule(number=PICK, decision=st.sampled_from(["approve", "reject"]))
    def decide(self, number, decision):
        asking = [task for task in self.tasks if task.waiting_for == "approval"] or self.tasks
        task = asking[number % len(asking)]
        with pytest.raises(Refused):
            inbox.send(self.store, task.id, TaskMessage(type=decision, request="an earlier one"))
        if task.waiting_for == "approval":
            for _ in range(2):
                inbox.send(self.store, task.id, TaskMessage(type=decision, request=task.request))
            task.move("queued")

    @rule(number=PICK)
    def cancel(self, number):
        root = self.pick(number)
        with suppress(Refused):  # all of them had ended
            lifecycle.cancel(self.store, root.id)
        for task in self.tasks:
            if (task is root or task.descends_from(root)) and task.state not in FINISHED:
                task.move("cancelled")

    @rule(number=PICK)
    def requeue(self, number):
        stopped = [task for task in self.tasks if task.state in ("failed", "cancelled")]
        for task in self.tasks:
            if task in stopped:
                lifecycle.requeue(self.store, task.id)
                task.move("queued")
                task.attempts_left, task.in_attempt, task.losses = MAX_ATTEMPTS, False, 0
            elif task is self.pick(number):
                with pytest.raises(Refused):
                    lifecycle.requeue(self.store, task.id)

    @invariant()
    def the_store_agrees(self):
        stored = records.load(self.store, [task.id for task in self.tasks])
        for task, real in zip(self.tasks, stored, strict=True):
            # Which waiters a budget wakes is the store's choice, but it needs room for that.
            if task.waiting_for == "budget" and real.state == "queued":
                assert self.charged < self.budget
                task.move("queued")
            expected = (task.state, task.waiting_for, task.attempts, task.calls)
            assert (real.state, real.waiting_for, real.attempts, real.usage.calls) == expected
            assert real.output == ("ok" if task.state == "done" else None)
        assert budgets.spent(self.store, "ops", "month").calls == self.charged <= self.budget
        if self.charged < self.budget and any(task.waiting_for == "budget" for task in self.tasks):
            assert any(task.state in ("queued", "running") for task in self.tasks), "room is left unused"

    def teardown(self):
        assert self.bench.problems() == []
        self.store.close()


def test_every_history_goes_as_the_model_says(redis_url):
    limits = settings(max_examples=25, stateful_step_count=50)
    run_state_machine_as_test(lambda: TaskMachine(redis_url), settings=limits)
