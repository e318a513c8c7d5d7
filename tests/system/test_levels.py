"""The four levels on a fast clock. Each agent's instructions hold a marker that picks out its requests."""

import json
import re
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest

from tickover.testing import Answer, HttpError, System, ToolUse, by_turn, wait_until
from tickover_schedules.scheduler import registration, timeline
from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.admin import health
from tickover_store.admin.verify import verify
from tickover_store.agents import history, memory, signals, ticks
from tickover_store.model.task import LEVELS
from tickover_store.model.times import to_ms
from tickover_store.tasks import records
from tickover_workers.protocol.prompts import NEW_SIGNALS

PERIODS = {"second": 200, "minute": 400, "hour": 1200, "day": 2400}
CONFIG = """
clock = { second = "200ms", minute = "400ms", hour = "1200ms", day = "2400ms" }
store.backoff = "10ms"
sinks.team.webhook = "$HOOK"

[agents.flow]
instructions = "[flow]"
minute.prompt = "ACT"
hour.prompt = "DIGEST"
day.prompt = "REPORT"

[agents.delegator]
instructions = "[delegator]"
hour.flow = "summing"
day.flow = "summing"

[flows.summing]
kind = "graph"
nodes.sum = { agent = "delegator", prompt = "Sum up." }

[agents.lookout]
instructions = "[lookout]"
second = { prompt = "GLANCE", probes = [{ command = "cat level.txt" }] }
minute.at = "$FAR"
hour.enabled = false
day.enabled = false

[agents.locked]
instructions = "[locked]"
deliver = ["team"]
hour.enabled = false
day.enabled = false

[agents.unreflective]
instructions = "[unreflective]"
hour = { prompt = "DIGEST", context = 300 }
day.enabled = false

[agents.restless]
instructions = "[restless]"
timezone = "${zone}"
second = { prompt = "GLANCE", wake = "always", every = "1s" }
minute = { wake = "always", every = "800ms" }
hour.wake = "always"
day.wake = "always"

[agents.shift]
instructions = "[shift ${who}]"
active = "${hours}"
hour.enabled = false
day.enabled = false

[agents.tenant]
instructions = "[tenant ${who}]"
timezone = "${zone}"
budget = { calls = 3, per = "month" }
hour.enabled = false
day.enabled = false

[agents.crowd]
instructions = "[crowd]"
timezone = "${zone}"
concurrency = 50
hour.enabled = false
day.enabled = false
"""


@pytest.fixture(scope="module")
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got[self.headers["webhook-id"]] = json.loads(
                self.rfile.read(int(self.headers["content-length"]))
            )
            self.send_response(204)
            self.end_headers()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def system(hook):
    config = CONFIG.replace("$HOOK", f"http://127.0.0.1:{hook.server_port}/").replace("$FAR", hours(6, 7)[:5])
    with System(config, model="QUIET", files={"level.txt": "10"}, concurrency=3) as system:
        yield system
        assert verify(system.store).problems == []


def hours(opens, closes):
    hour = datetime.now(UTC).hour
    return f"{(hour + opens) % 24:02}:00-{(hour + closes) % 24:02}:00"


def slots(system, agent, level):
    return timeline.slots(system.store, Catalog(system.store), agent, level)


def absorbed(system, agent, level, reason, since=0):
    rows = slots(system, agent, level)
    return sum(row.count for row in rows if row.reason == reason and to_ms(row.first) >= since)


def assert_every_slot_is_accounted_for(rows, period):
    assert all(to_ms(row.last) - to_ms(row.first) == (row.count - 1) * period for row in rows), rows
    assert all(to_ms(after.first) - to_ms(before.last) == period for before, after in pairwise(rows)), rows
    assert all((row.outcome == "ran") == bool(row.task) != bool(row.reason) for row in rows), rows


def reported(system, agent, digests):
    """Wait until there are this many digests, and a report has absorbed the last."""

    def absorbed_by_a_report():
        hour, day = (history.summaries(system.store, agent, level) for level in ("hour", "day"))
        return len(hour) == digests and day and day[0].through > hour[0].seq

    wait_until(absorbed_by_a_report)


def test_a_fact_flows_up_guidance_flows_down_and_then_all_is_at_rest(system):
    def think(request):
        if request.prompt.endswith("ACT"):
            return "Found: " + ",".join(re.findall(r"disk-\w+", request.prompt))
        facts = ",".join(sorted(set(re.findall(r"disk-\w+", request.prompt))))
        if request.prompt.endswith("DIGEST"):
            return f"Digested {facts}."
        return by_turn(
            ToolUse("remember", {"key": "disks", "text": "They fill up."}), f"Guidance: mind {facts}."
        )

    system.model.play(think, when="[flow]")
    signals.send(system.store, "flow", "disk-seven is full")
    reported(system, "flow", 1)
    asked = {request.prompt.split()[-1]: request for request in system.model.seen("[flow]")}
    assert "Found: disk-seven" in asked["DIGEST"].prompt
    assert "Digested disk-seven." in asked["REPORT"].prompt

    report = system.cli("report", "flow")
    assert (report["digest"]["text"], report["report"]["text"]) == (
        "Digested disk-seven.",
        "Guidance: mind disk-seven.",
    )
    signals.send(system.store, "flow", "good morning")
    morning = system.model.wait(1, "good morning")[0]
    assert morning.prompt.endswith("ACT")
    assert "Guidance: mind disk-seven." in morning.text
    assert "They fill up." in morning.text

    def idles_a_day():
        days = absorbed(system, "flow", "day", "idle")
        wait_until(lambda: absorbed(system, "flow", "day", "idle") > days)
        return system.events(agent="flow")

    reported(system, "flow", 2)
    calls = len(system.model.seen("[flow]"))
    assert idles_a_day() == idles_a_day()
    assert len(system.model.seen("[flow]")) == calls
    for level, period in PERIODS.items():
        assert_every_slot_is_accounted_for(slots(system, "flow", level), period)


def test_a_level_that_runs_a_flow_is_not_woken_by_its_own_steps(system):
    system.model.play("Summed up.", when="[delegator]")
    system.wait(system.submit("delegator", "The only job."))
    reported(system, "delegator", 1)
    since = system.store.now()

    def idle():
        rows = [slots(system, "delegator", level)[-1] for level in ("hour", "day")]
        return all(row.reason == "idle" and to_ms(row.last) > since for row in rows)

    wait_until(idle, "both levels to idle")
    assert [digest.count for digest in history.summaries(system.store, "delegator", "hour")] == [1]
    assert system.model.seen("The only job.")[1].prompt.count("Sum up.") == 1


def test_a_probe_wakes_the_second_level_which_wakes_the_minute_only_when_it_matters(system):
    def think(request):
        if not request.prompt.endswith("GLANCE"):
            return "Handled."
        return "The tank overflows." if "exit status 0: 99" in request.prompt else "QUIET"

    def set_level(text):
        system.write("level.new", text).replace(system.folder / "level.txt")

    system.model.play(think, when="[lookout]")
    state = system.store.keys.probes("lookout")
    wait_until(
        lambda: any(field.endswith(":state") for field in system.store.redis.hkeys(state)), "a baseline"
    )
    assert system.model.seen("[lookout]") == []
    set_level("11")
    wait_until(lambda: system.events("task.done", agent="lookout"))
    set_level("99")
    *glances, acted = system.model.wait(3, "[lookout]")
    assert [request.prompt.endswith("GLANCE") for request in glances] == [True, True]
    assert all(text in acted.prompt for text in ("status 0: 11", "status 0: 99", "The tank overflows."))


def test_levels_that_always_wake_run_on_their_own_grids_until_paused(system):
    periods = PERIODS | {"second": 1000, "minute": 800}
    registration.add(system.store, ["busy"], "restless", {"zone": "UTC"})

    def ran(level):
        return [row for row in slots(system, "busy", level) if row.outcome == "ran"]

    wait_until(lambda: all(ran(level) for level in LEVELS))
    ticks.pause(system.store, "busy")
    paused, made = system.store.now(), len(records.find(system.store, agent="busy", kind="tick", limit=0))
    assert system.wait(system.submit("busy", "A pause stops only ticks.")).state == "done"
    wait_until(lambda: all(absorbed(system, "busy", level, "paused") for level in LEVELS))
    assert len(records.find(system.store, agent="busy", kind="tick", limit=0)) == made
    ticks.pause(system.store, "busy", paused=False)
    wait_until(lambda: all(to_ms(ran(level)[-1].first) > paused for level in LEVELS))
    registration.remove(system.store, "busy")
    for level, period in periods.items():
        rows = slots(system, "busy", level)
        assert_every_slot_is_accounted_for(rows, period)
        assert to_ms(rows[0].first) % period == 0
        assert all(records.get(system.store, row.task).slot == row.first for row in ran(level))


def test_outside_active_hours_signals_and_held_tasks_wait_but_urgent_ones_do_not(system):
    registration.add(system.store, ["night"], "shift", {"who": "night", "hours": hours(3, 5)})
    signals.send(system.store, "night", "It can wait.")
    held = system.submit("night", "Held.", next_tick=True)
    wait_until(lambda: absorbed(system, "night", "minute", "inactive") >= 4)
    assert system.model.seen("[shift night]") == []
    signals.send(system.store, "night", "Fire!", urgent=True)
    (request,) = system.model.wait(1, "[shift night]")
    assert request.prompt.index("It can wait.") < request.prompt.index("Fire!")
    assert records.get(system.store, held.id).state == "scheduled"
    assert_every_slot_is_accounted_for(slots(system, "night", "minute"), PERIODS["minute"])


def test_inside_active_hours_a_held_task_starts_at_the_next_tick(system):
    registration.add(system.store, ["days"], "shift", {"who": "days", "hours": hours(-1, 3)})
    held = system.submit("days", "Held.", next_tick=True)
    assert held.state == "scheduled"
    assert system.wait(held).state == "done"
    (row,) = [row for row in slots(system, "days", "minute") if row.outcome == "ran"]
    assert held.created <= row.first <= system.wait(held).started


def test_a_slow_tick_absorbs_slots_as_busy_and_an_urgent_signal_follows_it(system):
    gate = threading.Event()
    system.model.play([Answer("Done.", gate=gate), "Done too."], when="[shift slow]")
    registration.add(system.store, ["slow"], "shift", {"who": "slow", "hours": hours(-1, 3)})
    signals.send(system.store, "slow", "first")
    system.model.wait(1, "[shift slow]")
    signals.send(system.store, "slow", "second", urgent=True)
    wait_until(lambda: absorbed(system, "slow", "minute", "busy") >= 2)
    assert len(system.model.seen("[shift slow]")) == 1
    gate.set()
    assert re.findall(
        r"> (\w+)", system.model.wait(2, "[shift slow]")[1].prompt.partition(NEW_SIGNALS)[2]
    ) == ["second"]
    first, second = records.find(system.store, agent="slow")[::-1]
    assert second.created == first.finished
    assert_every_slot_is_accounted_for(slots(system, "slow", "minute"), PERIODS["minute"])


def test_a_revoked_key_backs_off_alerts_once_and_catches_up(system, hook):
    system.model.play(HttpError(401, "key revoked"), when="[locked]")
    sent = []
    for failures in range(1, 5):  # past the three strikes that would set signals aside
        sent.append(f"event number {failures}")
        signals.send(system.store, "locked", sent[-1], urgent=True)
        wait_until(lambda n=failures: len(system.events("level.failing", agent="locked")) >= n)
    assert any("locked" in problem and "401" in problem for problem in health.status(system.store).problems)
    assert absorbed(system, "locked", "minute", "backoff")
    times = [request.time for request in system.model.seen("[locked]")]
    assert all(later - earlier >= 0.4 * 2**n for n, (earlier, later) in enumerate(pairwise(times[:4])))

    refused = len(times)
    system.model.play("Caught up.", when="[locked]")
    wait_until(
        lambda: all(any(text in r.prompt for r in system.model.seen("[locked]")[refused:]) for text in sent)
    )
    wait_until(lambda: "Caught up." in json.dumps(list(hook.got.values())))
    assert [body["type"] for body in hook.got.values() if "Caught up." not in json.dumps(body)] == [
        "level.failing"
    ]
    assert not any("locked" in problem for problem in health.status(system.store).problems)
    assert_every_slot_is_accounted_for(slots(system, "locked", "minute"), PERIODS["minute"])


def test_failing_digests_show_in_status_and_lose_no_result(system):
    broken = [True]

    def think(request):
        if not request.prompt.endswith("DIGEST"):
            return "Noted. " * 50
        return HttpError(400, "no digests today") if broken else "At last."

    system.model.play(think, when="[unreflective]")
    for failures, word in enumerate(["one", "two", "three"], 1):
        for _ in range(3):
            system.wait(system.submit("unreflective", f"Job {word}."))
        wait_until(lambda n=failures: len(system.events("level.failing", agent="unreflective")) >= n)
    assert any("no digests today" in problem for problem in health.status(system.store).problems)
    broken.clear()
    wait_until(lambda: sum(one.count for one in history.summaries(system.store, "unreflective", "hour")) == 9)
    for request in system.model.seen("[unreflective]"):
        history_shown = request.prompt.rpartition("\n\nIt is ")[0]
        assert not request.prompt.endswith("DIGEST") or len(history_shown) <= 300 * 3
    assert not any("unreflective" in problem for problem in health.status(system.store).problems)


def test_agents_from_one_template_have_their_own_variables_memory_and_budget(system):
    system.cli(
        "agents", "add", "acme", "--like", "tenant", "--set", "who=Acme", "--set", "zone=Asia/Tokyo", status=0
    )
    registration.add(system.store, ["bolt"], "tenant", {"who": "Bolt", "zone": "UTC"})
    system.model.play(
        by_turn(ToolUse("remember", {"key": "colour", "text": "crimson"}), "Kept."), when="Remember it."
    )
    system.wait(system.submit("acme", "Remember it."))
    system.model.play("Fine.", when="Which colour?")
    for name in ("acme", "bolt"):
        assert system.wait(system.submit(name, "Which colour?")).state == "done"
    acme, bolt = system.model.seen("Which colour?")
    assert ("[tenant Acme]" in acme.system, "crimson" in acme.text, "Asia/Tokyo" in acme.text) == (True,) * 3
    assert ("[tenant Bolt]" in bolt.system, "crimson" in bolt.text) == (True, False)

    starved = system.wait(system.submit("acme", "One too many."), "waiting")
    assert starved.waiting_for == "budget"
    assert system.wait(system.submit("bolt", "Still room.")).state == "done"
    registration.remove(system.store, "acme")
    assert system.wait(starved).state == "cancelled"


def test_one_agents_flood_does_not_starve_another(system):
    gate = threading.Event()
    system.model.play(Answer("OK", gate=gate), when="[crowd]")
    registration.add(system.store, ["loud", "soft"], "crowd", {"zone": "UTC"})
    flood = [system.submit("loud", f"Flood {number}.") for number in range(25)]
    system.model.wait(3, "[crowd]")
    modest = system.submit("soft", "Just one.")
    gate.set()
    started = system.wait(modest).started
    assert sum(system.wait(task).started <= started for task in flood) < 12


def test_the_model_recalls_what_a_person_wrote_and_can_forget_it(system):
    registration.add(system.store, ["keeper"], "crowd", {"zone": "UTC"})
    memory.remember(system.store, "keeper", "door", "The spare key is with the porter.")
    steps = [
        ToolUse("recall", {"query": "porter"}),
        ToolUse("recall", {"id": "nothing"}),
        ToolUse("forget", {"key": "door"}),
    ]
    system.model.play(by_turn(*steps, "Gone."), when="Tidy your memory.")
    assert system.wait(system.submit("keeper", "Tidy your memory.")).output == "Gone."
    found, missing, forgotten = system.model.seen("Tidy your memory.")[-1].results
    assert ("spare key" in found, "Nothing has the id" in missing, forgotten) == (True, True, "Forgotten.")
    assert memory.entries(system.store, "keeper") == []
