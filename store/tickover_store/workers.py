"""The workers that the store knows, and the two scripts that each runs every second."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from tickover_store.keys import doorbell_queue
from tickover_store.store import Store
from tickover_store.task import Lease, Value
from tickover_store.times import to_time


class Identity(Value):
    name: str
    host: str
    pid: int
    queue: str


class Worker(Identity):
    concurrency: int
    """0 while it is stopping."""
    running: int
    seen: datetime


class Pulse(NamedTuple):
    lost: set[str]
    """The tokens of leases that it no longer holds."""
    lease: float
    version: str
    """Of the definitions."""


def heartbeat(store: Store, worker: Identity, slots: int, leases: Iterable[Lease]) -> Pulse:
    held = {lease.token: lease.task for lease in leases}
    reply = store.run("heartbeat", **worker.model_dump(), slots=slots, leases=held)
    return Pulse(set(reply["lost"]), reply["lease"] / 1000, reply["version"])


def leave(store: Store, name: str) -> None:
    store.run("leave", name=name)
    with store.reaching():
        store.broker.delete(doorbell_queue(store.namespace, name))


def sweep(store: Store) -> float | None:
    """Returns the seconds until the next timer, if there is one."""
    ms = store.run("sweep")
    return None if ms is None else ms / 1000


def live(store: Store) -> list[Worker]:
    """Those heard from within the lease."""
    now = store.now()
    with store.reaching():
        lease = int(float(store.redis.hget(store.keys.meta, "lease") or 0))
        seen = store.redis.zrangebyscore(store.keys.workers, now - lease, "+inf", withscores=True)
        pipeline = store.redis.pipeline(transaction=False)
        for name, _ in seen:
            pipeline.hgetall(store.keys.worker(name)).scard(store.keys.assigned(name))
        replies = pipeline.execute()
    workers = [
        Worker(name=name, concurrency=record["slots"], running=running, seen=to_time(int(time)), **record)
        for (name, time), record, running in zip(seen, replies[::2], replies[1::2], strict=True)
        if record
    ]
    return sorted(workers, key=lambda worker: worker.name)
