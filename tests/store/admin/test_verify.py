import pytest

from tests.bench import Bench, reply
from tickover_store.tasks import journal


def _drop_an_event(redis, keys, done, queued):
    redis.xdel(keys.log, redis.xrange(keys.log)[2][0])


def _forget_a_task(redis, keys, done, queued):
    redis.zrem(keys.tasks, done)
    redis.zrem(keys.by_state("done"), done)


TAMPERINGS = {
    "has state failed": lambda redis, keys, done, queued: redis.hset(keys.task(done), "state", "failed"),
    "different output": lambda redis, keys, done, queued: redis.hset(keys.task(done), "output", '"forged"'),
    "different input": lambda redis, keys, done, queued: redis.hset(keys.task(queued), "input", "{"),
    "has attempts 7": lambda redis, keys, done, queued: redis.hset(keys.task(done), "attempts", 7),
    "has calls 0": lambda redis, keys, done, queued: redis.hdel(keys.task(done), "calls"),
    "is gone": lambda redis, keys, done, queued: redis.delete(keys.task(done)),
    "nothing will move it": lambda redis, keys, done, queued: redis.delete(keys.ready("ops")),
    "done but nothing": lambda redis, keys, done, queued: redis.delete(keys.finished),
    "not in line": lambda redis, keys, done, queued: redis.delete(keys.turns("default")),
    "still in the index": lambda redis, keys, done, queued: redis.zadd(keys.leases, {done: 1}),
    "differ in length": lambda redis, keys, done, queued: redis.zadd(keys.by_state("failed"), {"x": 1}),
    "under way is wrong": lambda redis, keys, done, queued: redis.hset(keys.lane("ops"), "active", 2),
    "not in the store": _forget_a_task,
    "from event number 2 to 4": _drop_an_event,
}


@pytest.mark.parametrize("words", TAMPERINGS)
def test_verify_catches_state_that_was_tampered_with(store, words):
    bench = Bench(store, slots=1)
    claim = bench.claim(bench.submit())
    journal.append(store, claim.lease, 0, [reply()])
    bench.end(claim)
    bench.submit()
    queued = bench.submit()
    assert bench.problems() == []
    TAMPERINGS[words](store.redis, store.keys, claim.task.id, queued)
    assert words in " ".join(bench.problems())


def test_verify_catches_a_slot_that_no_task_holds(store):
    bench = Bench(store, slots=0)
    bench.submit()
    store.redis.hset(store.keys.lane("ops"), "active", 4)
    assert bench.problems() == ["The count of tasks under way is wrong for ops."]
