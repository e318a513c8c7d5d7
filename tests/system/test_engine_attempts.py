"""Attempts that run long, loop, crash or never end. One worker outlives them all."""

import statistics
import time

import pytest

from tests.system.engine import FILES, agent, ask, asked, assert_sound, let_go, lingering, traces, wait_gone
from tickover.testing import Answer, System, ToolUse, wait_until
from tickover.testing.processes import living

LEASE = 3
CONFIG = (
    f'[store]\nlease = "{LEASE}s"\nbackoff = "0.05s"\n'
    + agent("plain")
    + agent("hasty", 'timeout = "3s"', "max_attempts = 1")
    + agent("brief", "max_turns = 4")
    + agent("small", 'memory_limit = "100MB"', "max_attempts = 1")
    + agent("serial", "concurrency = 1")
    + agent("trusted", 'env = ["SHOP_TOKEN"]')
)


@pytest.fixture(scope="module")
def system():
    env = {"SHOP_TOKEN": "hunter2-shop", "OTHER_TOKEN": "hunter2-other"}
    with System(CONFIG, files=FILES, env=env, roles=["worker"]) as system:
        yield system
        assert system.worker.alive
        assert_sound(system)


def test_a_task_that_lasts_many_leases_runs_once(system):
    task = ask(system, "plain", "long job", ToolUse("linger", {"name": "long"}), "finished")
    processes = lingering(system, "long")
    time.sleep(4 * LEASE)
    let_go(system, "long")
    assert system.wait(task).output == "finished"
    assert len(system.events("task.started", task=task)) == 1
    assert len(traces(system, "long")) == len(processes)


def test_a_tool_that_always_kills_its_process_fails_its_task_and_no_other(system):
    bystander = ask(system, "plain", "bystander", ToolUse("linger", {"name": "bystander"}), "unharmed")
    lingering(system, "bystander")
    failed = system.wait(ask(system, "plain", "fatal job", ToolUse("die", {"name": "fatal"})))
    assert (failed.state, failed.attempts, len(traces(system, "fatal"))) == ("failed", 3, 3)
    assert "SIGKILL" in failed.error.message
    let_go(system, "bystander")
    assert (system.wait(bystander).output, system.wait(bystander).attempts) == ("unharmed", 1)


def test_the_deadline_ends_a_dripping_model_and_a_tool_that_spins_and_forks(system):
    dripping = ask(system, "hasty", "dripping job", Answer("and so on", fault="drip"))
    spinning = ask(system, "hasty", "spinning job", ToolUse("spin", {"name": "spin"}))
    assert [system.wait(task).error.code for task in (dripping, spinning)] == ["timeout", "timeout"]
    processes = [int(pid) for pid in traces(system, "spin")]
    assert len(processes) > 2
    assert not living(processes)


def test_a_model_that_repeats_a_call_for_ever_stops_at_the_turn_cap(system):
    failed = system.wait(ask(system, "brief", "looping job", ToolUse("effect", {"name": "loop"})))
    assert (failed.state, failed.error.code, failed.attempts) == ("failed", "max_turns", 1)
    assert len(asked(system, "looping job")) == 4


def test_a_task_past_its_memory_limit_fails_and_names_the_setting(system):
    failed = system.wait(ask(system, "small", "greedy job", ToolUse("hog")))
    assert failed.state == "failed"
    assert "memory_limit" in failed.error.message


def test_cancel_kills_the_tree_and_requeue_resumes_from_the_journal(system):
    steps = ToolUse("effect", {"name": "before"}), ToolUse("linger", {"name": "doomed"}), "resumed"
    task = ask(system, "plain", "doomed job", *steps)
    processes = lingering(system, "doomed")
    assert system.cli("cancel", task.id)["state"] == "cancelled"
    wait_gone(processes)
    system.cli("requeue", task.id)
    assert system.wait(task).output == "resumed"
    assert len(traces(system, "before")) == 1


def test_a_tool_gets_its_grants_and_no_other_secret_and_prints_to_the_log(system):
    task = ask(system, "trusted", "loud job", ToolUse("shout"), lambda request: request.results[0])
    names = system.wait(task).output.split()
    assert "SHOP_TOKEN" in names
    assert not [name for name in names if name.startswith(("OTHER", "TICKOVER"))]
    [line] = wait_until(lambda: [line for line in system.worker.log.splitlines() if "the token is" in line])
    assert task.id in line
    assert "hunter2" not in system.worker.log
    assert "\x1b" not in system.worker.log


def test_short_tasks_at_concurrency_one_follow_each_other_without_waiting_for_the_sweep(system):
    submitted = [system.submit("serial", f"short job {n}") for n in range(200)]
    assert system.wait(submitted[-1], timeout=150).state == "done"
    turns = [event for event in system.events(agent="serial") if event.type in ("task.started", "task.done")]
    assert [(event.type, event.task) for event in turns] == [
        (type, task.id) for task in submitted for type in ("task.started", "task.done")
    ]
    gaps = [(b.time - a.time).total_seconds() for a, b in zip(turns[1::2], turns[2::2], strict=False)]
    assert statistics.mean(gaps) < 0.25  # left to the sweep, which comes each second, it would be near 1
