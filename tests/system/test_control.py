"""The stop switch and the brake, with real workers."""

import threading

import pytest

from tickover.testing import Answer, System, ToolUse, wait_until
from tickover_store.log import deliveries
from tickover_store.tasks import records

FILE = """
[sinks.chat]
webhook = "http://127.0.0.1:9/"

[agents.ops]
instructions = "Work."
tools = ["tasks", "memory"]
deliver = ["chat"]
history = false
max_offspring = 10
"""
asked, may_answer = threading.Event(), threading.Event()


def model(request):
    if request.turn > 0:
        return "QUIET"
    if "Multiply" in request.text:
        return Answer(calls=[ToolUse("add_task", {"text": "Multiply"})] * 2)
    asked.set()
    may_answer.wait(60)
    return Answer(calls=[ToolUse("remember", {"key": "door", "text": "blue"})])


@pytest.fixture(scope="module")
def system():
    with System(FILE, model=model) as system:
        yield system


def test_a_stop_keeps_the_reply_in_hand_and_starts_none_of_its_tools(system):
    task = system.submit("ops", "Keep a note")
    assert asked.wait(60)
    system.cli("stop")
    may_answer.set()
    assert system.wait(task, "queued").usage.calls == 1
    assert system.events("tool.called", task=task) == []
    assert system.cli("why", task.id)["cause"] == "stopped"
    system.cli("start")
    done = system.wait(task)
    assert (done.state, done.attempts, done.usage.calls) == ("done", 1, 2)


def test_tasks_that_each_add_two_more_are_braked_with_one_alert(system):
    root = system.submit("ops", "Multiply")

    def family():
        return [task for task in records.find(system.store, limit=0) if task.input == "Multiply"]

    def alerts():
        return [each for each in deliveries.find(system.store, limit=0) if "braked" in each.data["text"]]

    wait_until(lambda: [task.state for task in family()] == ["done"] * 13)
    assert len(wait_until(alerts)) == 1
    assert "runaway" in [problem["kind"] for problem in system.cli("status", status=1)["details"]]
    assert "max_offspring" in system.cli("why", root.id)["fix"]
    assert "Nothing limits what ops may spend" in system.run("check").stdout
