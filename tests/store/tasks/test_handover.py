"""From one task to the next without a doorbell, and from a dead worker to another without the lease."""

from contextlib import ExitStack

import pytest

from tests.bench import Bench
from tickover.testing import wait_until
from tickover_store.model.outcomes import Done
from tickover_store.model.task import new_id
from tickover_store.redis.keys import doorbell_queue
from tickover_store.tasks import leases, presence, workers
from tickover_store.tasks.leases import NextClaim


def finish(store, claim, following):
    return leases.finish_and_claim(store, claim.lease, Done(output="ok"), 0, (), following)


def test_ending_a_task_claims_the_next_and_a_repeat_gets_the_same(store):
    bench = Bench(store, slots=1)
    first, second, third = (bench.submit() for _ in range(3))
    claim, following = bench.claim(first), NextClaim("w", new_id())
    state, claimed = finish(store, claim, following)
    assert (state, claimed.task.id, claimed.task.state) == ("done", second, "running")
    assert finish(store, claim, following) == (state, claimed)
    assert (bench.rung(), store.redis.llen(doorbell_queue(store.namespace, "w"))) == ([], 1)
    assert finish(store, claimed, None) == ("done", None)
    assert (bench.rung(), len(bench.events("task.started")), bench.problems()) == ([third], 2, [])


def test_a_worker_that_is_stopping_is_given_nothing_at_the_end_of_a_task(store):
    bench = Bench(store, slots=1)
    claim, _ = bench.claim(bench.submit()), bench.submit()
    bench.worker("w", 0, [claim.lease])
    assert finish(store, claim, NextClaim("w", new_id())) == ("done", None)


@pytest.mark.parametrize(
    "what",
    ["dies", "never connects", "heartbeats", "has no witness", "has a witness who is not connected", "stays"],
)
def test_only_a_worker_with_neither_connection_nor_heartbeat_loses_its_tasks_early(store, what):
    bench, connection = Bench(store), ExitStack()
    claim = bench.claim(bench.submit())
    if what != "never connects":
        connection.enter_context(presence.subscribed(store, "w"))
    bench.worker("w", 4, [claim.lease])
    if what != "stays":
        connection.close()
        wait_until(lambda: not store.redis.pubsub_numsub(store.keys.alive("w"))[0][1])
    other = ExitStack()
    if what != "has a witness who is not connected":
        other.enter_context(presence.subscribed(store, "another"))
    witness = None if what == "has no witness" else "another"
    workers.sweep(store, witness)
    assert bench.get(claim.task.id).state == "running"
    if store.redis.hget(store.keys.worker("w"), "sign").isdigit():
        store.redis.hincrby(store.keys.worker("w"), "sign", -360_000)  # a tenth of the lease
    if what == "heartbeats":
        bench.worker("w", 4, [claim.lease])
    workers.sweep(store, witness)
    assert (bench.get(claim.task.id).state == "queued", bench.problems()) == (what == "dies", [])
    connection.close()
    other.close()
