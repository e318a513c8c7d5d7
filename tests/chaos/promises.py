"""What must hold once the faults are over. Each check yields the ways in which it does not."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from tests.chaos.fleet import NAMING_SECONDS, Fleet
from tests.chaos.load import TURNS, Acknowledged, is_poisoned, order_of
from tests.fleet.contents import contents
from tickover.testing import ModelRequest
from tickover_schedules.scheduler import timeline
from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.admin.verify import verify
from tickover_store.agents import history
from tickover_store.log import events
from tickover_store.log.projections import following
from tickover_store.tasks import records
from tickover_workers.projector.role import projections

_ENDINGS = ("task.done", "task.failed", "task.cancelled")
_CLOCK = {"minute": 1, "hour": 5, "day": 20}


class Evidence:
    def __init__(self, fleet: Fleet, sent: Acknowledged, requests: list[ModelRequest]) -> None:
        self.fleet, self.store, self.sent, self.requests = fleet, fleet.store, sent, requests
        self.log = list(events.scan(self.store))
        self.tasks = records.find(self.store, agent="shop", kind="task", limit=0)
        self.history = defaultdict(list)
        for event in self.log:
            self.history[event.task].append(event)
        self.effects = defaultdict(list)
        for _, tool, order, key in map(str.split, fleet.effects.read_text().splitlines()):
            self.effects[tool, order].append(key)

    def summary(self) -> str:
        states = Counter(task.state for task in self.tasks)
        kinds = Counter(event.type for event in self.log)
        results = [event.data["content"] for event in self.log if event.type == "tool.returned"]
        unknown = sum(result not in ("charged", "shipped") for result in results)
        ends = [event.time for event in self.log if event.type == "task.done" and event.agent == "shop"]
        stall = max(((later - earlier).total_seconds() for earlier, later in pairwise(ends)), default=0)
        ended = ", ".join(f"{count:,} {state}" for state, count in states.items())
        slowest = dict(sorted((kind, seconds) for kind, seconds in self.fleet.named if seconds))
        return (
            f"{len(self.sent.orders):,} orders ({ended}), "
            f"{kinds['tick.ran']:,} ticks, {len(self.log):,} events; "
            f"{kinds['task.retried']:,} attempts cut short "
            f"({sum('disconnected' in event.data for event in self.log)} by a closed connection), "
            f"{unknown} charges of unknown outcome, "
            f"{sum(len(keys) > 1 for keys in self.effects.values())} idempotent calls repeated; "
            f"at most {stall:.0f} s without a finished task; "
            f"named after at most {', '.join(f'{kind} {seconds:.0f} s' for kind, seconds in slowest.items())}"
        )


def nothing_acknowledged_is_lost(seen: Evidence) -> Iterator[str]:
    stored = defaultdict(list)
    for task in seen.tasks:
        stored[task.key].append(task.id)
    for order, task_id in seen.sent.orders.items():
        if len(stored[order]) != 1 or task_id not in (None, *stored[order]):
            yield f"{order} was acknowledged as {task_id}, and is stored as {stored[order]}."
    read = "\n".join(request.text for request in seen.requests if not order_of(request))
    yield from (f"{text} never reached the model." for text in seen.sent.signals if text not in read)


def each_task_ends_once_and_only_the_poisoned_fail(seen: Evidence) -> Iterator[str]:
    for task in seen.tasks:
        endings = [event.type for event in seen.history[task.id] if event.type in _ENDINGS]
        if endings != ["task.failed" if is_poisoned(task.input) else "task.done"]:
            yield f"{task.key} ({task.id}) is {task.state}, after {endings}: {task.error or task.reason}"


def only_the_poisoned_signals_are_set_aside(seen: Evidence) -> Iterator[str]:
    fates = defaultdict(list)
    for tick in records.find(seen.store, agent="watch", limit=0):
        for signal in history.bound(seen.store, tick.id):
            fates[signal.text].append(tick.state)
    for text in seen.sent.signals:
        if fates[text] != ["failed" if is_poisoned(text) else "done"]:
            yield f"The ticks that hold {text} are {fates[text]}."


def every_stall_is_named_within_a_minute(seen: Evidence) -> Iterator[str]:
    for kind, seconds in seen.fleet.named:
        if seconds is None:
            yield f"`status` did not name {kind} within {NAMING_SECONDS} s."


def no_slot_runs_twice_or_goes_missing(seen: Evidence) -> Iterator[str]:
    ticks = records.find(seen.store, kind="tick", limit=0)
    for slot, count in Counter((task.agent, task.level, task.slot) for task in ticks).items():
        if count > 1:
            yield f"{slot} has {count} tasks."
    for agent in ("shop", "watch", "pulse"):
        for level, period in _CLOCK.items():
            for earlier, later in pairwise(timeline.slots(seen.store, Catalog(seen.store), agent, level, 0)):
                if (later.first - earlier.last).total_seconds() != period:
                    yield f"The {level} slots of {agent} go from {earlier} to {later}."
    if not ticks:
        yield "No tick ran."


def no_effect_happens_twice(seen: Evidence) -> Iterator[str]:
    for task in seen.tasks:
        charges, shipments = seen.effects["charge", task.key], seen.effects["ship", task.key]
        told = any(event.data.get("content") == "charged" for event in seen.history[task.id])
        if len(charges) > 1 or (told and not charges):
            yield f"{task.key} ({task.id}) was charged {len(charges)} times."
        if len(set(shipments)) > 1 or (task.state == "done" and not shipments):
            yield f"{task.key} ({task.id}) was shipped under the keys {shipments}."


def no_journalled_reply_is_asked_for_again(seen: Evidence) -> Iterator[str]:
    """A request may arrive late from an attempt that was cut off while it still lacked that very reply."""
    asked = defaultdict(list)
    for request in seen.requests:
        asked[order_of(request), request.turn].append(request)
    for task in seen.tasks:
        replies, cut_off = [], Counter()
        for event in seen.history[task.id]:
            if event.type == "model.replied":
                replies.append(event)
            elif event.data.get("was") == "running" and event.type not in _ENDINGS:
                cut_off[len(replies)] += 1
        if task.state == "done" and (len(replies) != TURNS or task.output != replies[-1].data["content"]):
            yield f"{task.key} ({task.id}) has {len(replies)} replies, and the output {task.output!r}."
        for turn, reply in enumerate(replies):
            late = sum(request.time > reply.time.timestamp() for request in asked[task.key, turn])
            if late > cut_off[turn] or not asked[task.key, turn]:
                yield f"{task.key} ({task.id}) asked {late} more times for turn {turn}."
            for request in asked[task.key, turn + 1]:
                said = [message["content"] for message in request.messages if message["role"] == "assistant"]
                if said[-1] != reply.data["content"]:
                    yield f"{task.key} ({task.id}) went on from a reply that its journal does not have."


def no_living_worker_is_taken_for_dead(seen: Evidence) -> Iterator[str]:
    """A worker that is started again has a new name."""
    dead = set()
    for event in seen.log:
        if event.data.get("disconnected"):
            dead.add(event.data["worker"])
        elif event.type == "task.started" and event.data["worker"] in dead:
            dead.remove(event.data["worker"])
            yield f"{event.data['worker']} lost its tasks for want of a sign of life, and then took another."


def verify_is_clean(seen: Evidence) -> Iterator[str]:
    yield from verify(seen.store).problems


def rebuilt_projections_equal_the_live_ones(seen: Evidence) -> Iterator[str]:
    for name, projection in projections(seen.store).items():
        if projection.rebuildable:
            following.catch_up(seen.store, projection)
            live = contents(seen.store, f"view:{name}:*")
            following.rebuild(seen.store, projection)
            if not live or contents(seen.store, f"view:{name}:*") != live:
                yield f"The {name} projection is empty, or differs once it is rebuilt."


def no_role_exits_by_itself(seen: Evidence) -> Iterator[str]:
    yield from seen.fleet.crashes


PROMISES = (
    nothing_acknowledged_is_lost,
    each_task_ends_once_and_only_the_poisoned_fail,
    only_the_poisoned_signals_are_set_aside,
    every_stall_is_named_within_a_minute,
    no_slot_runs_twice_or_goes_missing,
    no_effect_happens_twice,
    no_journalled_reply_is_asked_for_again,
    no_living_worker_is_taken_for_dead,
    verify_is_clean,
    rebuilt_projections_equal_the_live_ones,
    no_role_exits_by_itself,
)
