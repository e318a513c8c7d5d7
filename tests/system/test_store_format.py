"""A store in format 1 opens, reads the same and carries on, in this release as in the first."""

import pytest

from tests.fleet.sample import FILES, FOR_EVER
from tests.paths import FIXTURES
from tests.system.engine import assert_sound
from tickover.testing import System
from tickover_store.admin import backup, health
from tickover_store.agents import memory, signals, toolsmith
from tickover_store.log import deliveries
from tickover_store.log.projections import usage
from tickover_store.model.entries import TaskMessage
from tickover_store.tasks import inbox, intake, lifecycle, records

SAMPLE = FIXTURES / "backup-format-1.gz"


@pytest.fixture(scope="module")
def system():
    with System(
        FOR_EVER, files=FILES, roles=(), model=lambda request: " ".join(request.results) or "OK"
    ) as system:
        system.store.redis.flushdb()
        backup.restore(system.store, SAMPLE, system.folder / "archive")
        yield system


def by_text(system):
    return {task.input: task for task in records.find(system.store, kind="task", limit=0) if not task.parent}


def test_it_reads_as_it_did_and_then_carries_on(system):
    store, found = system.store, by_text(system)
    assert {text: task.waiting_for or task.state for text, task in found.items()} == {
        "Learn": "done",
        "With a key": "done",
        "Spend": "done",
        "Fail": "failed",
        "Never mind": "cancelled",
        "Approve": "approval",
        "Ask": "answer",
        "Overspend": "budget",
        "Far ahead": "scheduled",
        "Held": "scheduled",
        "Queued": "queued",
        "Running": "running",
    }
    assert system.events("task.submitted")[0].data["input"] == "Long ago"
    assert "42" in [entry["content"] for entry in system.cli("show", found["Learn"].id)["transcript"]]
    assert system.submit("ops", "With a key", key="order-7").id == found["With a key"].id
    assert not signals.send(store, "ops", "The shop is slow", key="alarm").created
    assert [signal.text for signal in signals.unread(store, "paris", 9)] == ["Unread"]
    assert [(entry.key, entry.text) for entry in memory.entries(store, "ops")] == [("owner", "The café team")]
    assert "number * 2" in toolsmith.read(store, "ops", "double").current.model_dump_json()
    assert "The day went well." in system.run("report", "ops").stdout
    assert [delivery.sink for delivery in deliveries.find(store)][:1] == ["team"]
    assert "set aside with signals" in " ".join(health.status(store).problems)
    assert len(intake.rejects(store)) == 1
    assert sum(row.calls for row in usage.rows(store)) == len(system.events("model.replied"))
    assert [group["name"] for group in store.redis.xinfo_groups(store.keys.log)] == ["billing"]
    assert_sound(system)

    system.apply(FOR_EVER)
    system.write("over", "")
    system.start("worker")
    [flow] = [task for task in records.find(store, kind="flow") if not task.parent]
    inbox.send(store, found["Approve"].id, TaskMessage(type="approve"))
    inbox.send(store, found["Ask"].id, TaskMessage(type="answer", text="The left one"))
    inbox.send(store, flow.id, TaskMessage(type="answer", text="Yes"))
    lifecycle.requeue(store, found["Fail"].id)
    assert system.wait(found["Approve"]).output == "restarted web"
    assert "The left one" in system.wait(found["Ask"]).output
    assert system.wait(found["Running"]).output == "it is over"
    assert system.wait(found["Fail"]).state == "done"
    assert system.wait(flow).output["nodes"] == {"plan": {"output": "OK"}, "confirm": {"output": "Yes"}}
    assert_sound(system)
