"""Plays the beat's and the workers' part by hand, so that a test decides each step of the real store."""

import time

from tickover.testing.waiting import wait_until
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.scheduler import registration, timeline
from tickover_schedules.scheduler.catalog import Catalog
from tickover_schedules.scheduler.dispatch import dispatch
from tickover_store.admin import verify
from tickover_store.agents import ticks
from tickover_store.log import events
from tickover_store.model.entries import Reply
from tickover_store.model.outcomes import Done
from tickover_store.model.status import WorkerIdentity
from tickover_store.model.task import Lease, new_id
from tickover_store.tasks import leases, lifecycle, records, workers

MODEL = {"base_url": "http://127.0.0.1:9/v1", "name": "never-called", "price": {"input": 1, "output": 2}}


def definitions(agents=None, **top):
    agents = {name: {"instructions": "Work.", **own} for name, own in (agents or {"ops": {}}).items()}
    # No lease or retry delay runs out by itself, however slow the machine.
    top["store"] = {"lease": "1h", "backoff": "1h", **top.get("store", {})}
    return Definitions.model_validate({"models": {"default": MODEL}, "agents": agents, **top})


def reply(tokens=10, **fields):
    return Reply(model="default", input_tokens=tokens, output_tokens=tokens, nano_usd=tokens * 3000, **fields)


class Bench:
    def __init__(self, store, /, agents=None, *, slots=4, **top):
        self.store = store
        self.catalog = Catalog(store)
        self.apply(agents, **top)
        if slots:
            self.worker("w", slots)

    def apply(self, agents=None, **top):
        return registration.apply(self.store, definitions(agents, **top))

    def worker(self, name, slots, held=(), queue="default"):
        return workers.heartbeat(
            self.store, WorkerIdentity(name=name, host="h", pid=1, queue=queue), slots, held
        )

    def submit(self, text="job", agent="ops", **options):
        return lifecycle.submit(self.store, agent, text, **options).task.id

    def get(self, task_id):
        return records.get(self.store, task_id)

    def rung(self):
        ids = self.store.redis.zrange(self.store.keys.rung, 0, -1)
        return sorted(ids, key=lambda task_id: self.store.redis.zscore(self.store.keys.tasks, task_id))

    def claim(self, task_id=None):
        task_id = task_id or self.rung()[0]
        worker = self.store.redis.hget(self.store.keys.task(task_id), "worker")
        assert worker, "no doorbell is out for this task"
        return leases.claim(self.store, Lease(task_id, new_id()), worker)

    def end(self, claim, outcome=None):
        return leases.finish(self.store, claim.lease, outcome or Done(output="ok"))

    def run(self, outcome=None, task_id=None):
        claim = self.claim(task_id)
        self.end(claim, outcome)
        return claim.task

    def expire(self, index, *ids):
        """Move a deadline into the past, and sweep."""
        self.store.redis.zadd(getattr(self.store.keys, index), dict.fromkeys(ids, 0), xx=True)
        while workers.sweep(self.store) == 0:
            pass

    def tick(self, level="minute"):
        """Dispatch the level's next slot, and return it."""
        first = ticks.beat(self.store).levels[level].slot

        def dispatched():
            slot = ticks.beat(self.store).levels[level].slot
            if slot > first:
                time.sleep(0.002)  # what happens in a slot's first millisecond belongs to the next
                dispatch(self.store, self.catalog, level, slot)
                return ticks.mark(self.store, level) == slot and slot
            return None

        return wait_until(dispatched, f"a {level} slot")

    def slots(self, level="minute", agent="ops"):
        return timeline.slots(self.store, self.catalog, agent, level)

    def events(self, type):
        return [event for event in events.scan(self.store) if event.type == type]

    def problems(self):
        return verify.verify(self.store).problems
