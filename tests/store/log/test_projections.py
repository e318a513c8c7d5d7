import pytest

from tests.bench import Bench, reply
from tickover_store.log import events
from tickover_store.log.projections import NAMES, Projection, following, status, timeline, usage
from tickover_store.model.errors import Refused
from tickover_store.tasks import journal
from tickover_workers.projector.role import projections


def work(bench, count):
    for _ in range(count):
        claim = bench.claim(bench.submit())
        journal.append(bench.store, claim.lease, 0, [reply(tokens=5)])
        bench.end(claim)


def test_a_reader_sees_events_that_no_projector_has_reached(store):
    work(Bench(store), 3)
    [row] = usage.rows(store)
    assert (row.agent, row.calls, row.input_tokens, row.usd) == ("ops", 3, 15, 0.000045)
    assert status.totals(store)["task.done"] == 3
    assert list(status.last_active(store)) == ["ops"]


def test_a_rebuild_mends_a_damaged_view(store):
    work(Bench(store), 3)
    before = usage.rows(store)
    store.redis.hset(store.keys.view("usage", "rows"), "2020-01-01 ghost default calls", 9)
    assert following.rebuild(store, usage.USAGE) == len(list(events.scan(store)))
    assert usage.rows(store) == before


def test_a_projector_that_was_overtaken_commits_nothing(store):
    work(Bench(store), 2)

    def overtaken(store, batch):
        following.catch_up(store, usage.USAGE)
        return usage.USAGE.apply(store, batch)

    assert following.advance(store, Projection("usage", overtaken)) is None
    assert usage.rows(store)[0].calls == 2


def test_unknown_events_are_skipped(store):
    Bench(store)
    events.emit(store, "something.new", {"field": 1})
    for projection in projections(store).values():
        assert following.advance(store, projection).cursor.seq == 3
    assert tuple(projections(store)) == NAMES


def test_a_projection_that_acts_outside_refuses_a_rebuild(store):
    Bench(store)
    with pytest.raises(Refused, match="outside Redis"):
        following.rebuild(store, projections(store)["deliveries"])


def test_slots_that_have_left_the_timeline_are_read_from_the_log(store):
    Bench(store)
    for slot in range(1, timeline.KEPT + 6):
        events.emit(store, "tick.ran", {"level": "minute", "slot": slot}, agent="ops")
    assert len(timeline.rows(store, "ops", "minute")) == timeline.KEPT + 5
    assert store.redis.zcard(store.keys.view("timeline", "ops", "minute")) == timeline.KEPT


def test_a_projection_that_needs_few_types_still_goes_through_the_log_batch_by_batch(store, monkeypatch):
    monkeypatch.setattr(following, "BATCH", 5)
    work(Bench(store), 4)
    logged = len(list(events.scan(store)))
    steps = [following.advance(store, usage.USAGE) for _ in range(logged // 5 + 1)]
    assert [step.cursor.seq for step in steps] == [*range(5, logged + 1, 5), logged]
    assert [step.more for step in steps] == [True] * (logged // 5) + [False]
    assert usage.rows(store)[0].calls == 4
