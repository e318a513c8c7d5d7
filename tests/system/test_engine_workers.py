"""Workers that are killed, frozen or asked to stop in the middle of a task."""

import signal
import threading

import psutil
import pytest

from tests.system.engine import (
    FILES,
    agent,
    ask,
    asked,
    assert_sound,
    let_go,
    lingering,
    play,
    traces,
    wait_gone,
)
from tickover.testing import Answer, System, ToolUse, wait_until
from tickover_store.tasks.workers import live

CONFIG = '[store]\nlease = "3s"\ngrace = "4s"\n' + agent("ops", "max_attempts = 1")


@pytest.fixture(scope="module")
def _system():
    with System(CONFIG, files=FILES, roles=["worker"]) as system:
        yield system, [system.worker]


@pytest.fixture
def system(_system):
    yield _system[0]
    assert_sound(_system[0])


@pytest.fixture
def workers(_system):
    """The one worker that runs, and a function that starts its successor, who serves the next test too."""
    system, started = _system

    def succeed():
        started.append(system.start("worker"))

    yield started[-1].start(), succeed
    for worker in started[:-1]:
        worker.kill()


def test_another_worker_resumes_what_a_killed_one_left(system, workers):
    victim, succeed = workers
    report = lambda request: request.results[-1]  # noqa: E731
    safe = ask(
        system,
        "ops",
        "safe job",
        ToolUse("effect", {"name": "once"}),
        ToolUse("linger_safely", {"name": "safe"}),
        report,
    )
    risky = ask(system, "ops", "risky job", ToolUse("linger", {"name": "risky"}), report)
    lingering(system, "safe"), lingering(system, "risky")
    beneath = victim.descendants()
    victim.kill()
    wait_gone(beneath)
    let_go(system, "safe")
    succeed()

    assert (system.wait(safe).output, system.wait(safe).attempts) == ("let go", 1)
    assert [request.turn for request in asked(system, "safe job")] == [0, 1, 2]
    assert len(traces(system, "once")) == 1
    first_key, second_key = traces(system, "safe-keys")
    assert first_key == second_key
    assert "unknown" in system.wait(risky).output
    assert len(lingering(system, "risky")) == 2


def test_a_worker_frozen_past_its_lease_can_neither_write_nor_start_a_tool(system, workers):
    stale, succeed = workers
    frozen = threading.Event()
    answers = iter([Answer(calls=[ToolUse("effect", {"name": "stale"})], gate=frozen), "fresh"])
    play(system, "icy job", lambda request: next(answers))
    task = system.submit("ops", "icy job")
    wait_until(lambda: asked(system, "icy job"))
    attempt = stale.descendants()[-1]
    stale.freeze()
    frozen.set()
    succeed()
    assert system.wait(task).output == "fresh"
    history = system.events(task=task)

    stale.thaw()
    wait_gone([attempt])
    assert stale.stop() == 0
    assert traces(system, "stale") == []
    assert system.events(task=task) == history
    assert [event.type for event in history].count("task.done") == 1


def test_sigterm_lets_work_finish_within_the_grace_and_hands_back_the_rest(system, workers):
    leaving, succeed = workers
    quick = ask(system, "ops", "quick job", ToolUse("linger", {"name": "quick"}), "in time")
    slow = ask(system, "ops", "slow job", ToolUse("linger_safely", {"name": "slow"}), "handed back")
    lingering(system, "quick"), lingering(system, "slow")
    beneath = leaving.descendants()
    leaving.signal(signal.SIGTERM)
    wait_until(lambda: not any(worker.concurrency for worker in live(system.store)), "it to refuse new work")
    late = system.submit("ops", "late job")
    let_go(system, "quick")
    assert leaving.wait() == 0
    wait_gone(beneath)
    assert system.wait(quick, timeout=0).output == "in time"
    assert system.wait(slow, "queued", timeout=0)
    assert system.events("task.started", task=late) == []

    let_go(system, "slow")
    succeed()
    assert (system.wait(slow).output, system.wait(slow).attempts) == ("handed back", 1)
    assert system.wait(late).state == "done"
    assert system.events("task.retried", task=slow) == []


def test_after_sigterm_the_tool_in_hand_finishes_and_no_other_starts(system, workers):
    leaving, succeed = workers
    steps = ToolUse("linger", {"name": "in-hand"}), ToolUse("effect", {"name": "next"})
    task = ask(system, "ops", "long job", *steps, lambda request: " | ".join(request.results))
    lingering(system, "in-hand")
    leaving.signal(signal.SIGTERM)
    wait_until(lambda: not any(worker.concurrency for worker in live(system.store)), "it to refuse new work")
    let_go(system, "in-hand")
    assert (leaving.wait(), system.wait(task, "queued").attempts, traces(system, "next")) == (0, 1, [])
    succeed()
    assert system.wait(task).output == "let go | did it"
    assert [request.turn for request in asked(system, "long job")] == [0, 1, 2]


def test_the_death_of_the_fork_server_costs_no_attempt(system, workers):
    worker, _ = workers
    task = ask(system, "ops", "orphaned job", ToolUse("linger_safely", {"name": "orphan"}), "survived")
    psutil.Process(lingering(system, "orphan")[0]).parent().kill()
    lingering(system, "orphan", times=2)
    let_go(system, "orphan")
    assert (system.wait(task).output, system.wait(task).attempts, worker.alive) == ("survived", 1, True)
