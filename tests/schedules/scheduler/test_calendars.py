import random
from datetime import datetime, timedelta
from itertools import groupby, islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.namespace import Clock
from tickover_schedules.scheduler.calendars import DAY, calendar
from tickover_store.model.times import to_ms, to_time

NEW_YORK = "America/New_York"
CHANGES = [
    (NEW_YORK, "2026-03-08"),
    (NEW_YORK, "2026-11-01"),
    ("Europe/Berlin", "2026-03-29"),
    ("Europe/Berlin", "2026-10-25"),
    ("America/Santiago", "2026-09-06"),  # midnight is skipped
    ("America/Havana", "2026-11-01"),  # midnight comes twice
    ("Australia/Lord_Howe", "2026-04-05"),  # by half an hour
    ("Asia/Kathmandu", "2026-06-01"),
]


def slots_of(level="day", clock=None, timezone=None, active=None, **settings):
    given = {"timezone": timezone, "active": active, level: settings}
    agent = Agent.model_validate({"instructions": "Watch.", **{k: v for k, v in given.items() if v}})
    return calendar(clock or Clock(), agent, level)


def ms(local, zone="UTC"):
    return to_ms(datetime.fromisoformat(local).replace(tzinfo=ZoneInfo(zone)))


def walk(slots, first, last):
    found = []
    while (slot := slots.at_or_after(first)) <= last:
        found.append(slot)
        first = slot + 1
    return found


def local(instant, zone):
    return to_time(instant).astimezone(ZoneInfo(zone))


def test_a_level_without_a_calendar_follows_the_clock():
    slots = slots_of("minute")
    assert not slots.own
    assert (slots.at_or_before(119_999), slots.at_or_after(60_001)) == (60_000, 120_000)
    assert slots.count(0, 10**15) == 10**15 // 60_000 + 1
    assert slots.count(60_001, 119_999) == slots.count(120_000, 0) == 0


def test_every_is_a_grid_of_its_own_unless_it_is_the_period():
    assert slots_of("minute", every="5m").own
    assert slots_of("minute", every="5m").at_or_after(1) == 300_000
    assert not slots_of("minute", every="1m").own


def test_a_day_turns_at_local_midnight_only_on_the_real_clock():
    assert slots_of(timezone=NEW_YORK).at_or_after(ms("2026-07-01")) == ms("2026-07-01", NEW_YORK)
    assert not slots_of(timezone=NEW_YORK, clock=Clock.model_validate({"day": "2h"})).own
    assert not slots_of().own


@pytest.mark.parametrize(("zone", "change"), CHANGES)
@pytest.mark.parametrize("at", ["00:00", "00:30", "01:30", "01:45", "02:30", "23:30"])
def test_at_fires_once_per_local_date_across_a_clock_change(zone, change, at):
    first = datetime.fromisoformat(change) - timedelta(3)
    fired = walk(
        slots_of(timezone=zone, at=at), ms(str(first), zone), ms(str(first + timedelta(7)), zone) - 1
    )
    assert [local(slot, zone).date() for slot in fired] == [(first + timedelta(n)).date() for n in range(7)]
    assert sum(local(slot, zone).strftime("%H:%M") != at for slot in fired) <= 1


@pytest.mark.parametrize(("day", "times"), [("2026-03-08", 23), ("2026-11-01", 25)])
@pytest.mark.parametrize("settings", [{}, {"cron": "0 * * * *"}])
def test_hourly_fires_23_and_25_times(day, times, settings):
    slots = slots_of("hour", timezone=NEW_YORK, **settings)
    assert slots.count(ms(day, NEW_YORK), ms(f"{day} 23:59", NEW_YORK)) == times


def test_a_rare_date_is_found_in_both_directions():
    slots = slots_of(cron="0 9 29 2 *")
    assert slots.at_or_after(ms("2025-01-01")) == ms("2028-02-29 09:00")
    assert slots.at_or_before(ms("2027-01-01")) == ms("2024-02-29 09:00")


def random_cron(rng):
    choices = [("0", "30", "*/20", "5,45"), ("*", "1", "2", "0-3", "*/6"), ("*", "*", "1-10"), ("*",)]
    return " ".join([*(rng.choice(field) for field in choices), rng.choice(("*", "*", "sun", "mon-fri"))])


def test_cron_agrees_with_cronsim_across_clock_changes():
    rng = random.Random(1)
    for _ in range(100):
        (zone, change), cron = rng.choice(CHANGES[:4]), random_cron(rng)
        start = ms(change) - DAY
        expected = [to_ms(time) for time in islice(CronSim(cron, local(start, zone)), 60)]
        assert walk(slots_of(timezone=zone, cron=cron), start + 1, expected[-1]) == expected, (zone, cron)


def test_counts_and_stretches_agree_with_visiting_every_slot():
    rng = random.Random(2)
    for _ in range(150):
        zone, change = rng.choice(CHANGES)
        opens, closes = rng.sample(["00:00", "00:30", "01:30", "02:30", "08:00", "20:00", "23:30"], 2)
        settings = rng.choice(
            [{"every": "17m"}, {"every": "7h"}, {"at": "02:30:15"}, {"cron": random_cron(rng)}, {}]
        )
        slots = slots_of("hour", timezone=zone, active=f"{opens}-{closes}", **settings)
        first = ms(change) - rng.randrange(2 * DAY)
        last = first + rng.randrange(4 * DAY)
        visited = walk(slots, first, last)

        def inside(slot, zone=zone, opens=opens, closes=closes):
            wall = local(slot, zone).strftime("%H:%M")
            return opens <= wall < closes if opens < closes else wall >= opens or wall < closes

        runs = [(list(run), active) for active, run in groupby(visited, inside)]
        assert list(slots.runs(first, last)) == [(r[0], r[-1], len(r), active) for r, active in runs]
        assert slots.count(first, last) == len(visited)
        assert [slots.at_or_before(slot - 1) for slot in visited[1:]] == visited[:-1]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["Fri 08:00", "Sat 08:00", "Sun 08:00"]),
        ({"at": "21:00"}, ["Fri 08:00", "Sat 08:00", "Sun 08:00"]),
        ({"at": "09:00"}, ["Fri 09:00", "Sat 09:00", "Sun 09:00"]),
        ({"cron": "0 3 * * mon"}, ["Mon 08:00"] * 3),
        ({"cron": "0 3,8,12 * * *"}, ["Fri 08:00", "Fri 12:00", "Sat 08:00"]),
    ],
)
@pytest.mark.parametrize("zone", ["UTC", NEW_YORK])
def test_a_slot_outside_the_active_hours_runs_when_they_open(settings, expected, zone):
    slots = slots_of(timezone=zone, active="08:00-20:00", **settings).coming(ms("2026-03-06", zone))
    assert [f"{local(slot, zone):%a %H:%M}" for slot in islice(slots, 3)] == expected
