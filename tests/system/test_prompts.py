"""What reaches the model from a real worker, and what `tickover prompt` says will."""

import re

import pytest

from tickover.testing import Answer, System, ToolUse, by_turn
from tickover_store.agents import memory, ticks

CONFIG = """
[agents.ops]
instructions = "Keep the shop online."
tools = ["memory", "people", "shop:restart", "toolsmith"]
approve = ["restart"]
hour.tools = ["tasks"]

[agents.extract]
instructions = "Read the invoice."
history = false

[agents.broken]
instructions = "Never runs."
tools = ["nowhere:tool"]
"""
SHOP = '''
def restart(service: str) -> str:
    """Restart one service."""
    return "Restarted."
'''


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, files={"shop.py": SHOP}, roles=["worker"]) as system:
        yield system


def without_clock(messages):
    return [(one["role"], re.sub(r"It is \w+day .*", "", one["content"])) for one in messages]


def test_the_next_tick_hears_the_operator_and_sees_the_waiting_call(system):
    system.model.play(ToolUse("restart", {"service": "checkout"}))
    waiting = system.wait(system.submit("ops", "Mend it."), "waiting")
    system.model.play("QUIET")
    system.cli("signal", "ops", "Maintenance until 15:00, do not restart.")
    system.wait(ticks.run_now(system.store, "ops", "minute"))
    told = system.model.requests[-1].text
    assert "The operator:\n  > Maintenance until 15:00" in told
    assert waiting.id in told
    assert 'restart {"service":"checkout"}' in told


@pytest.mark.parametrize("level", [None, "minute", "hour"])
def test_the_command_prints_what_the_model_then_gets(system, level):
    system.model.play("Noted.")
    memory.remember(system.store, "ops", "owner", "The platform team")
    system.cli("signal", "ops", "A door opened.")
    shown = system.cli("prompt", "ops", *(["--level", level] if level else ["--text", "Who owns it?"]))
    system.wait(ticks.run_now(system.store, "ops", level) if level else system.submit("ops", "Who owns it?"))
    sent = system.model.requests[-1]
    assert without_clock(shown["messages"]) == without_clock(sent.messages)
    assert shown["tools"] == sent.body["tools"]
    assert ("restart" in sent.tools, "add_task" in sent.tools) == (level != "hour", level == "hour")
    assert shown["tokens"] - shown["tool_tokens"] == pytest.approx(len(sent.text) / 4, abs=25)


def test_the_command_prints_for_a_person_and_explains_mistakes(system):
    done = system.run("prompt", "extract")
    assert all(text in done.stdout for text in ('"name": "recall"', "system:\nRead the invoice.", "user:"))
    assert re.search(r"About [\d,]+ tokens", done.stdout + done.stderr)
    for words, hint in {
        ("broken",): "nowhere",
        ("nobody",): "nobody",
        ("ops", "--level", "week"): "not a level",
        ("ops", "--level", "day", "--text", "Hello."): "not both",
    }.items():
        done = system.run("prompt", *words)
        assert (done.returncode != 0, hint in done.stderr, "Traceback" in done.stderr) == (True, True, False)


def test_without_history_a_task_reaches_no_other_task_digest_or_report(system):
    memory.remember(system.store, "extract", "currency", "Totals are in euros.")
    system.model.play("private answer")
    earlier = system.wait(system.submit("extract", "private invoice"))
    digest, report = (system.wait(ticks.run_now(system.store, "extract", level)) for level in ("hour", "day"))
    assert "private invoice" in system.model.requests[-2].text, "a digest is still made of the results"
    system.submit("extract", "private, for later", next_tick=True)
    ids = [earlier.id, digest.id, report.id, "open", "failed", "digests", "reports", "results:1-99999"]
    calls = [
        *(ToolUse("recall", {"id": id}) for id in ids),
        ToolUse("recall", {"query": "invoice answer later"}),
        ToolUse("list_tasks"),
        ToolUse("list_tasks", {"state": "done"}),
        ToolUse("requeue_task", {"id": earlier.id}),
        ToolUse("recall", {"id": "currency"}),
        ToolUse("recall"),
    ]
    system.model.play(by_turn(Answer(calls=calls), "Done."))
    assert system.wait(system.submit("extract", "Look around.")).output == "Done."
    last = system.model.requests[-1]
    assert len(last.results) == len(calls)
    assert "private" not in last.text
    assert all("in euros" in text for text in (last.messages[1]["content"], *last.results[-2:]))
