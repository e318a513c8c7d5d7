from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tickover_store.agents import memory, signals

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


@pytest.fixture
def cli(commands):
    commands.apply(CONFIG)
    return commands


def coming(cli, agent, level, start, count):
    return [
        row["time"] for row in cli.rows("next", agent, "--level", level, "--from", start, "--count", count)
    ]


def local(time):
    return datetime.fromisoformat(time).astimezone(ZoneInfo("America/New_York"))


@pytest.mark.parametrize("level", ["minute", "day"])
def test_next_gives_a_daily_time_once_for_every_local_date_of_a_year(cli, level):
    times = coming(cli, "ops", level, "2026-01-01", 365)
    assert [local(time).timetuple().tm_yday for time in times] == list(range(1, 366))


def test_next_gives_23_and_25_hours_on_the_days_that_the_clocks_change(cli):
    dates = [str(local(time).date()) for time in coming(cli, "ops", "hour", "2026-03-01", 6000)]
    assert (dates.count("2026-03-08"), dates.count("2026-11-01")) == (23, 25)


def test_next_skips_inactive_hours_and_moves_a_lone_slot_to_their_start(cli):
    assert coming(cli, "office", "second", "2030-01-01T16:59:59Z", 2) == [
        "2030-01-01T16:59:59Z",
        "2030-01-02T09:00:00Z",
    ]
    assert coming(cli, "office", "day", "2030-01-01", 1) == ["2030-01-01T09:00:00Z"]
    assert "turned off" in cli("next", "ops", "--level", "second", status=1).err


def test_next_reads_the_file_until_one_is_applied(commands):
    assert "tickover apply" in commands("next", "ops", "--level", "day", status=1).err
    commands.write(CONFIG)
    assert coming(commands, "ops", "day", "2030-01-01", 1) == ["2030-01-01T07:30:00Z"]
    assert "ops" in commands("next", "opz", "--level", "day", status=1).err


def test_memory_is_set_listed_shown_in_the_context_and_forgotten(cli, store):
    cli("memory", "set", "ops", "window", "-", stdin=b"Never on Fridays.\x1b[2J\n")
    assert [(row["key"], row["text"]) for row in cli.rows("memory", "list", "ops")] == [
        ("window", "Never on Fridays.\x1b[2J")
    ]
    signals.send(store, "ops", "deploy finished")
    shown = cli.one("context", "ops", "--level", "Minute")
    assert set(shown) == {"text", "tokens", "budget"}
    assert "Never on Fridays." in shown["text"]
    assert 0 < shown["tokens"] <= shown["budget"] == 4000
    whole = cli("context", "ops", "--level", "minute", "--full").out
    assert "Keep the shop online." in whole
    assert "deploy finished" in whole
    assert "\x1b" not in whole
    for status in (0, 1):
        cli("memory", "forget", "ops", "window", status=status)


def test_memory_list_holds_the_latest_50_unless_given_a_limit(cli, store):
    for number in range(60):
        memory.remember(store, "ops", f"note-{number:02}", "Text.")
    assert [row["key"] for row in cli.rows("memory", "list", "ops")] == [f"note-{n}" for n in range(10, 60)]
    assert len(cli.rows("memory", "list", "ops", "--limit", 0)) == 60


def test_report_before_any_work_and_for_an_unknown_agent(cli):
    assert cli.one("report", "ops") == {"agent": "ops", "digest": None, "report": None}
    assert "ops" in cli("report", "opz", status=1).err
