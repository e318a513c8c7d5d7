"""The whole engine against a real server. This proves the wire; benchmarks/judgement tries the prompts."""

import os

import pytest

from tests.inline import toml
from tickover.testing import System

pytestmark = [pytest.mark.real, pytest.mark.timeout(3600)]

AGENT = """
[agents.ops]
instructions = "You look after a small tea shop. Answer in one sentence."
tools = []
"""
CLERK = """
[agents.clerk]
instructions = "You answer questions about a tea shop's stock."
tools = ["shop:count_stock"]
max_turns = 4
"""
SHOP = '''
def count_stock(tea: str) -> int:
    """How many tins of one tea are in stock."""
    return 417
'''


def table(keys):
    return "[models.default]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())


@pytest.fixture(scope="module")
def system(real_model):
    with System(table(real_model) + AGENT, roles=["worker"]) as system:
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


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_tool_is_called_and_its_result_reaches_the_answer(real_model, api):
    if api != "chat" and "TICKOVER_MODEL_URL" in os.environ:
        pytest.skip("only llama.cpp is known to speak all three")
    keys = real_model if api == "chat" else real_model | {"api": api}
    if api == "anthropic":  # later versions of that API take no temperature
        keys |= {"headers": {"anthropic-version": "2023-06-01"}}
    question = "How many tins of sencha are in stock?"
    with System(table(keys) + CLERK, files={"shop.py": SHOP}, roles=["worker"]) as system:
        task = finished(system, system.submit("clerk", question).id)
        [called, *_] = system.events("tool.called", task=task)
        assert "sencha" in str(called.data["arguments"]).lower()
        assert "417" in task.output
        assert system.model.requests == []


def test_a_prompt_past_the_servers_window_is_shrunk_until_it_fits(system):
    """Digits take a token each, four times the estimate, so the server has to refuse it first."""
    numbers = " ".join(map(str, range(100_000, 101_200)))
    task = finished(system, system.submit("ops", f"What are these?\n{numbers}").id)
    print("  refused first:", [event.data["message"] for event in system.events("model.failed", task=task)])
