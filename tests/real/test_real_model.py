"""The whole engine against a real server. A tiny model proves the wire, not the prompts."""

import pytest

from tests.inline import toml
from tickover.testing import System

pytestmark = [pytest.mark.real, pytest.mark.timeout(3600)]

AGENT = """
[agents.ops]
instructions = "You look after a small tea shop. Answer in one sentence."
max_turns = 6
"""


@pytest.fixture(scope="module")
def system(real_model):
    table = "".join(f"{key} = {toml(value)}\n" for key, value in real_model.items())
    with System(f"[models.default]\n{table}{AGENT}", roles=["worker"]) as system:
        yield system
        assert system.model.requests == []
        assert system.cli("verify")["ok"]


def finished(system, task_id):
    task = system.wait(task_id, timeout=900)
    replies = [event.data for event in system.events("model.replied", task=task)]
    endings = [reply["finish_reason"] for reply in replies]
    print(
        f"\n{task.level or task.kind}: {task.state}, {task.usage}, {endings}\n  {task.error or task.output!r}"
    )
    assert (task.state, task.attempts) == ("done", 1)
    assert task.output.strip()
    assert all(reply["input_tokens"] and reply["output_tokens"] for reply in replies)
    return task


def test_a_task_and_a_tick_of_each_level_run(system):
    answer = finished(system, system.cli("task", "ops", "What is the capital of France?")["id"])
    assert "Paris" in answer.output
    system.cli("signal", "ops", "The green tea has sold out.")
    for level in ("minute", "hour", "day"):
        system.rows("tick", level, "--agent", "ops")
        [tick] = system.rows("tasks", "--kind", "tick", "--limit", "1")
        assert finished(system, tick["id"]).level == level


def test_a_prompt_past_the_servers_window_is_shrunk_until_it_fits(system):
    """Digits take a token each, four times the estimate, so the server has to refuse it first."""
    numbers = " ".join(map(str, range(100_000, 101_200)))
    task = finished(system, system.submit("ops", f"What are these?\n{numbers}").id)
    print("  refused first:", [event.data["message"] for event in system.events("model.failed", task=task)])
