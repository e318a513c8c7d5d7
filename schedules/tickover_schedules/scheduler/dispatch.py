"""Turns a tick into tasks. It costs what is due, not how many agents there are."""

from tickover_schedules.scheduler import skips
from tickover_schedules.scheduler.calendars import calendar
from tickover_schedules.scheduler.catalog import Catalog, DefinitionsVersion
from tickover_store.agents import ticks
from tickover_store.agents.ticks import DueLevel, OpenSkipRange, SlotDecision
from tickover_store.model.errors import NotFound
from tickover_store.model.task import Level
from tickover_store.redis.store import Store

_BATCHES = 100
"""The most batches for one tick message. Beat sends it again for the rest."""


def dispatch(store: Store, catalog: Catalog, level: Level, slot: int) -> None:
    """Safe to run any number of times at once, for the same slot or for different ones."""
    for _ in range(_BATCHES):
        opened = ticks.open_slot(store, level, slot)
        if opened is None or not opened.due:
            return
        applied = catalog.current(opened.version)
        gaps = ticks.gaps(store, level, min(due.start for due in opened.due))
        decisions = [_decide(applied, due, slot, gaps) for due in opened.due]
        ticks.dispatch(store, level, applied.version, decisions)
        if len(opened.due) < ticks.BATCH:
            return


def _decide(
    applied: DefinitionsVersion, due: DueLevel, tick_slot: int, gaps: list[skips.Gap]
) -> SlotDecision:
    try:
        slots = calendar(applied.definitions.clock, applied.agent(due.agent, due.origin), due.level)
    except NotFound:
        return SlotDecision(agent=due.agent, level=due.level)
    if (wanted := slots.at_or_after(due.since)) > tick_slot:
        return SlotDecision(agent=due.agent, level=due.level, next=wanted)
    slot = slots.at_or_before(tick_slot)  # after downtime only the latest one runs
    return SlotDecision(
        agent=due.agent,
        level=due.level,
        slot=slot,
        next=slots.at_or_after(slot + 1),
        active=slots.active(slot),
        start=due.start,
        skipped=skips.absorb(slots, due.level, OpenSkipRange(due.start, due.reason), slot - 1, gaps),
    )
