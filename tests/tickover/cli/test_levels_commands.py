from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tickover.testing import System
from tickover_store import memory, signals

CONFIG = """
[agents.ops]
instructions = "Keep the shop online."
timezone = "America/New_York"
second.enabled = false
minute.at = "01:30"
hour.cron = "0 * * * *"
day.at = "02:30"

[agents.office]
instructions = "Work office hours."
active = "09:00-17:00"
day.at = "03:00"
"""


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, roles=[]) as system:
        yield system


def coming(system, agent, level, start, count):
    return [
        row["time"] for row in system.rows("next", agent, "--level", level, "--from", start, "--count", count)
    ]


def local(time):
    return datetime.fromisoformat(time).astimezone(ZoneInfo("America/New_York"))


@pytest.mark.parametrize("level", ["minute", "day"])
def test_next_gives_a_daily_time_once_for_every_local_date_of_a_year(system, level):
    times = coming(system, "ops", level, "2026-01-01", 365)
    assert [local(time).timetuple().tm_yday for time in times] == list(range(1, 366))


def test_next_gives_23_and_25_hours_on_the_days_that_the_clocks_change(system):
    dates = [str(local(time).date()) for time in coming(system, "ops", "hour", "2026-03-01", 6000)]
    assert (dates.count("2026-03-08"), dates.count("2026-11-01")) == (23, 25)


def test_next_skips_inactive_hours_and_says_when_nothing_is_left(system):
    assert coming(system, "office", "second", "2030-01-01T16:59:59Z", 2) == [
        "2030-01-01T16:59:59Z",
        "2030-01-02T09:00:00Z",
    ]
    assert "active hours" in system.run("next", "office", "--level", "day").stderr
    refused = system.run("next", "ops", "--level", "second")
    assert (refused.returncode, "turned off" in refused.stderr) == (1, True)


def test_memory_is_set_listed_shown_in_the_context_and_forgotten(system):
    system.cli("memory", "set", "ops", "window", "-", stdin="Never on Fridays.\x1b[2J\n")
    assert [(row["key"], row["text"]) for row in system.rows("memory", "list", "ops")] == [
        ("window", "Never on Fridays.\x1b[2J")
    ]
    signals.send(system.store, "ops", "deploy finished")
    shown = system.cli("context", "ops", "--level", "Minute")
    assert set(shown) == {"text", "tokens", "budget"}
    assert "Never on Fridays." in shown["text"]
    assert 0 < shown["tokens"] <= shown["budget"] == 4000
    whole = system.run("context", "ops", "--level", "minute", "--full").stdout
    assert ("Keep the shop online." in whole, "deploy finished" in whole, "\x1b" in whole) == (
        True,
        True,
        False,
    )
    assert [system.run("memory", "forget", "ops", "window").returncode for _ in range(2)] == [0, 1]


def test_report_before_any_work_and_for_an_unknown_agent(system):
    assert system.cli("report", "ops") == {"agent": "ops", "digest": None, "report": None}
    missing = system.run("report", "opz")
    assert (missing.returncode, "ops" in missing.stderr) == (1, True)


def test_memory_list_holds_the_latest_50_unless_given_a_limit(system):
    for number in range(60):
        memory.remember(system.store, "office", f"note-{number:02}", "Text.")
    assert [row["key"] for row in system.rows("memory", "list", "office")] == [
        f"note-{number}" for number in range(10, 60)
    ]
    assert len(system.rows("memory", "list", "office", "--limit", 0)) == 60


def test_next_reads_the_file_until_one_is_applied(system, monkeypatch):
    monkeypatch.setitem(system.env, "TICKOVER_NAMESPACE", "unapplied")
    assert coming(system, "ops", "day", "2030-01-01", 1) == ["2030-01-01T07:30:00Z"]
    missing = system.run("next", "opz", "--level", "day")
    assert (missing.returncode, "ops" in missing.stderr) == (1, True)
