"""The agent key `process`, and what one task can find of another."""

import json

import pytest

from tests.system.faults import agents
from tickover.testing import Answer, HttpError, System, ToolUse, by_turn, wait_until
from tickover.testing.processes import living

TOOLS = """
import gc, os

calls = []

def look(wanted: str) -> dict:
    calls.append(1)
    gc.unfreeze()
    wanted = wanted[::-1]
    held = [each for owner in gc.get_objects() for each in gc.get_referents(owner) if each is not wanted]
    found = any(wanted in each for each in held if isinstance(each, str))
    found |= any(wanted.encode() in each for each in held if isinstance(each, bytes | bytearray))
    return {"pid": os.getpid(), "calls": len(calls), "found": found}
"""
SETTINGS = 'history = false\ntools = ["own:look", "people"]\n'
CONFIG = (
    agents("auto", "second", settings=SETTINGS)
    + agents("fresh", settings=SETTINGS + 'process = "fresh"')
    + agents("reuse", settings=SETTINGS + 'process = "reuse"')
)


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, files={"own.py": TOOLS}, roles=["worker"]) as system:
        yield system


def look(system, agent, wanted="no such text"):
    system.model.play(by_turn(ToolUse("look", {"wanted": wanted[::-1]}), lambda request: request.results[-1]))
    return json.loads(system.wait(system.submit(agent, "Look.")).output)


def plain(system, agent, answer="Fine.", text="Plain."):
    """Run a task that calls no tool. Returns the processes that there were while it asked the model."""
    seen = []
    system.model.play(lambda request: seen.extend(each.pid for each in system.worker.descendants()) or answer)
    system.wait(system.submit(agent, text))
    return seen


def test_a_process_is_reused_until_the_operators_code_has_run_in_it(system):
    before = plain(system, "auto")
    first, second = look(system, "auto"), look(system, "auto")
    assert (first["pid"] in before, second["pid"] in before) == (True, False)
    assert (first["calls"], second["calls"]) == (1, 1)
    wait_until(lambda: not living([first["pid"], second["pid"]]))


def test_an_agent_may_ask_for_a_fresh_process_always_or_keep_its_own_state(system):
    before = plain(system, "fresh")
    assert look(system, "fresh")["pid"] not in before
    first, second = look(system, "reuse"), look(system, "reuse")
    assert (second["pid"], second["calls"]) == (first["pid"], first["calls"] + 1)


def test_no_process_passes_to_another_agent_or_past_a_failure_or_an_apply(system):
    before = plain(system, "auto")
    assert look(system, "second")["pid"] not in before
    before = plain(system, "auto", HttpError(400))
    assert look(system, "auto")["pid"] not in before
    before = plain(system, "auto")
    system.apply(CONFIG + agents("another"))
    assert look(system, "auto")["pid"] not in before


@pytest.mark.parametrize("wanted", ["a private question", "a private answer", "a private thought"])
def test_a_task_finds_nothing_of_the_one_before_it(system, wanted):
    answer = Answer("It is a private answer.", reasoning="Have a private thought.", pace=0.03)
    before = plain(system, "auto", answer, "This is a private question.")
    found = look(system, "auto", wanted)
    assert (found["pid"] in before, found["found"]) == (True, False)


def test_that_search_does_find_the_tasks_own_text(system):
    assert look(system, "auto", "Look.")["found"]
