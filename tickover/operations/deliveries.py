"""What was sent to sinks, and what is still owed."""

from tickover_store.agents import registry
from tickover_store.log import deliveries, events
from tickover_store.model.delivery import Delivery, DeliveryState
from tickover_store.redis.store import Store

_OWED: tuple[DeliveryState, ...] = ("pending", "failed")


def find(
    store: Store, *, sink: str | None, agent: str | None, state: DeliveryState | None, limit: int
) -> list[Delivery]:
    """Newest first. A limit of 0 is all."""
    registry.version(store)
    return deliveries.find(store, sink=sink, agent=agent, state=state, limit=limit)


def revise(
    store: Store, *, sink: str | None, agent: str | None, state: DeliveryState | None, discard: bool
) -> int:
    """Send the pending and failed ones again now, or give them up. Returns how many there were."""
    registry.version(store)
    owed = [
        delivery
        for each in _OWED
        if state in (None, each)
        for delivery in deliveries.find(store, sink=sink, agent=agent, state=each, limit=0)
    ]
    count = sum(deliveries.revise(store, delivery, discard=discard) for delivery in owed)
    if count:
        chosen = {"sink": sink, "agent": agent, "state": state}
        verb = "discarded" if discard else "retried"
        events.record_action(store, f"deliveries.{verb}", {"count": count, "filter": chosen})
    return count
