"""Approvals, questions, notices and delegation."""

import json
import re
import sys
import threading

import pytest

from tests.paths import FIXTURES
from tests.system.shop import FILES, echo, effects, release, work
from tickover.testing import Answer, HttpError, System, ToolUse, by_turn
from tickover.testing.waiting import wait_until
from tickover_store.admin.verify import verify
from tickover_store.agents import ticks
from tickover_store.model.entries import TaskMessage
from tickover_store.tasks import inbox, records

CONFIG = f"""
[agents.ops]
instructions = "Keep the shop online."
tools = ["shop:tools", "people", "delegate"]
approve = ["restart"]
delegates = ["helper", "chain"]
concurrency = 1

[agents.hasty]
instructions = "Do not wait long."
tools = ["shop:restart", "people"]
approve = ["shop:restart"]
approval_timeout = "100ms"

[agents.careless]
instructions = "Ask about nothing that exists."
tools = ["mcp:shop"]
approve = ["whoamj"]

[agents.careful]
instructions = "Ask about everything."
tools = ["mcp:shop"]
approve = ["mcp:shop"]

[agents.helper]
instructions = "Help."

[flows.chain]
kind = "graph"
nodes.only.agent = "helper"

[mcp.shop]
command = {json.dumps([sys.executable, str(FIXTURES / "mcp_server.py")])}
"""
RESTART = ToolUse("restart", {"service": "web", "force": "true"})


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, files=FILES, roles=["worker"]) as system:
        yield system
        assert verify(system.store).problems == []


def decide(system, task, type, text=""):
    inbox.send(system.store, task.id, TaskMessage(type=type, text=text))


def test_approving_twice_after_a_restart_runs_the_call_once_as_shown(system):
    task = work(system, "ops", by_turn(RESTART, echo), "waiting")
    shown = {"service": "web", "force": True}
    assert (task.waiting_for, task.request.tool, task.request.arguments) == ("approval", "restart", shown)
    system.worker.kill()
    system.redis.restart()
    system.worker.start()
    assert effects(system, task) == []

    system.cli("approve", task.id)
    system.cli("approve", task.id)
    task = system.wait(task)
    assert (task.output, task.attempts, len(effects(system, task))) == ("web restarted", 1, 1)
    assert [event.data["arguments"] for event in system.events("tool.called", task=task)] == [shown]
    [decision] = system.events("task.decided", task=task)
    assert (decision.data["decision"], decision.data["request"]["arguments"]) == ("approve", shown)
    assert len(system.model.requests) == 2


def test_a_rejection_goes_to_the_model_which_carries_on(system):
    task = work(system, "ops", by_turn(RESTART, echo), "waiting")
    system.cli("reject", task.id, "--reason", "Not during the sale.")
    task = system.wait(task)
    assert (task.state, effects(system, task)) == ("done", [])
    assert "rejected the request: Not during the sale." in task.output


def test_each_call_needs_its_own_approval_even_with_the_same_arguments(system):
    task = work(system, "ops", by_turn(Answer(calls=[RESTART, RESTART], fault="same_ids"), echo), "waiting")
    decide(system, task, "approve")
    again = system.wait(task, "waiting")
    assert (again.request.id != task.request.id, len(effects(system, task))) == (True, 1)
    decide(system, task, "reject")
    assert system.wait(task).output.startswith("web restarted | Error:")


def test_a_task_waits_only_after_the_other_calls_return_and_then_holds_no_slot(system):
    task = work(system, "ops", by_turn(Answer(calls=[RESTART, ToolUse("hold")]), echo), "running")
    wait_until(lambda: effects(system, task))
    assert records.get(system.store, task.id).state == "running"
    release(system, task)
    system.wait(task, "waiting")
    assert work(system, "ops", by_turn("Meanwhile.", echo)).output == "Meanwhile."
    decide(system, task, "approve")
    assert system.wait(task).output == "web restarted | held"
    assert [name for name, _ in effects(system, task)] == ["hold", "web"]


@pytest.mark.parametrize("call", [RESTART, ToolUse("ask_human", {"question": "Well?"})])
def test_a_request_that_nobody_decides_expires(system, call):
    task = work(system, "hasty", by_turn(call, echo))
    assert "expired" in task.output
    assert effects(system, task) == []
    assert [event.data["decision"] for event in system.events("task.decided", task=task)] == ["expired"]


def test_approve_covers_an_mcp_servers_tools_and_a_misspelt_one_stops_the_task(system):
    assert work(system, "careful", ToolUse("whoami"), "waiting").request.tool == "whoami"
    task = work(system, "careless", ToolUse("whoami"))
    assert (task.error.code, system.model.requests) == ("tools", [])
    assert "Did you mean 'whoami'?" in task.error.message


def test_an_answer_is_the_result_of_the_question(system):
    task = work(system, "ops", by_turn(ToolUse("ask_human", {"question": "Which shelf?"}), echo), "waiting")
    assert (task.waiting_for, task.request.question) == ("answer", "Which shelf?")
    system.cli("answer", task.id, "The top one.")
    assert system.wait(task).output == "The top one."
    assert len(system.events("tool.called", task=task)) == 1


def test_a_notice_is_logged_and_the_model_learns_that_no_sink_will_get_it(system):
    task = work(system, "ops", by_turn(ToolUse("notify", {"text": "Tea is low."}), echo))
    assert [event.data["text"] for event in system.events("agent.notified", task=task)] == ["Tea is low."]
    assert "nobody" in task.output


def test_delegated_tasks_run_side_by_side_while_their_parent_waits(system):
    gate = threading.Event()
    parts = {
        "Count.": Answer("Three.", gate=gate),
        "Weigh.": Answer("Heavy.", gate=gate),
        "Fail.": HttpError(400),
    }
    calls = [ToolUse("delegate", {"agent": "helper", "text": text}) for text in parts]
    calls.append(ToolUse("delegate", {"agent": "hasty", "text": "Not yours."}))
    task = work(system, "ops", lambda r: parts.get(r.prompt) or by_turn(Answer(calls=calls), echo), "waiting")
    system.model.wait(4)
    assert task.waiting_for == "children"
    gate.set()
    counted, weighed, failed, refused = system.wait(task).output.split(" | ")
    assert (counted, weighed) == ("Three.", "Heavy.")
    assert "ended as failed" in failed
    assert "may not delegate to 'hasty'" in refused
    assert len(records.find(system.store, parent=task.id)) == 3


def test_a_flow_can_be_delegated_to(system):
    delegate = by_turn(ToolUse("delegate", {"agent": "chain", "text": "Count."}), echo)
    task = work(system, "ops", lambda request: "Three." if request.system.startswith("Help.") else delegate)
    assert json.loads(task.output)["output"] == "Three."


def test_a_rejection_stands_after_the_tool_stops_needing_approval(system):
    task = work(system, "ops", by_turn(RESTART, echo), "waiting")
    system.apply(CONFIG.replace('approve = ["restart"]', ""))
    try:
        decide(system, task, "reject")
        assert "rejected" in system.wait(task).output
    finally:
        system.apply(CONFIG)
    assert effects(system, task) == []


def test_a_tick_that_asks_for_a_call_that_already_waits_joins_it(system):
    def tick(service):
        system.model.play(by_turn(ToolUse("restart", {"service": service}), echo))
        return system.wait(ticks.run_now(system.store, "ops", "minute"), "waiting", "done")

    first, repeat, other = tick("search"), tick("search"), tick("login")
    assert [each.state for each in (first, repeat, other)] == ["waiting", "done", "waiting"]
    assert f"already waits for a person's approval in task {first.id}" in repeat.output
    assert re.search(r"Asked (now|.* ago), expires in ", system.run("show", first.id).stdout)
    decide(system, first, "approve")
    decide(system, other, "reject")
    assert [len(effects(system, system.wait(each))) for each in (first, repeat, other)] == [1, 0, 0]


def test_an_approval_does_not_cover_a_parameter_that_a_deploy_has_added():
    config = '[agents.ops]\ninstructions = "%s"\ntools = ["mail:send"]\napprove = ["send"]'
    code = "def send(text: str%s) -> str:\n    return str(locals())"
    script = by_turn(ToolUse("send", {"text": "Hi"}), echo)
    with System(config % "Mail.", model=script, files={"mail.py": code % ""}, roles=["worker"]) as system:
        approved, rejected = (system.wait(system.submit("ops", "Greet."), "waiting") for _ in range(2))
        system.write("mail.py", code % ", everyone: bool = True")
        system.apply(config % "Mail more.")
        decide(system, approved, "approve")
        decide(system, rejected, "reject")
        again = system.wait(approved, "waiting", "done")
        assert (again.request.defaults, "changed" in again.reason) == ({"everyone": True}, True)
        assert 'by default {"everyone": true}' in system.run("show", again.id).stdout
        assert "rejected" in system.wait(rejected).output
        decide(system, again, "approve")
        assert "'everyone': True" in system.wait(again).output
