"""A text that the model refuses costs only the task or the signal that holds it."""

import threading

import pytest

from tests.system.faults import POISON, agents, finish_all, named
from tickover.testing import Answer, HttpError, System, ToolUse, wait_until
from tickover_store.admin.verify import verify
from tickover_store.agents import history, memory, signals, ticks
from tickover_store.tasks import records
from tickover_workers.protocol.prompts import NEW_SIGNALS

REFUSALS = {
    "bare": HttpError(400, f"Bad request near {POISON}"),
    "filter": HttpError(400, "The prompt was blocked by the content filter"),
    "firewall": HttpError(403, "Blocked"),
    "crash": HttpError(500),
    "withheld": Answer(finish="content_filter"),
}
CONFIG = (
    '[store]\nbackoff = "20ms"\n[clock]\nminute = "1h"\n'
    + "".join(f'[agents.{name}]\ninstructions = "Work."\n' for name in (*REFUSALS, "answers"))
    + agents(*(f"signals-{name}" for name in REFUSALS), "five", "clean", "notes", "step")
    + agents("lister", settings='tools = ["tasks"]')
    + agents("flowing", settings='minute.flow = "triage"')
    + '[agents.rude]\ninstructions = "Say forbidden-words."\n'
    + '[flows.triage]\nkind = "graph"\nnodes.look.agent = "step"\n'
)


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, roles=["worker"]) as system:
        yield system
        assert verify(system.store).problems == []


def refuse(system, refusal, otherwise="Fine."):
    system.model.requests.clear()
    system.model.play(lambda request: refusal if POISON in request.text else otherwise)


def run_level(system, agent, level):
    return system.wait(ticks.run_now(system.store, agent, level))


@pytest.mark.parametrize("kind", REFUSALS)
def test_only_the_refused_task_fails_and_digest_and_report_keep_the_rest(system, kind):
    refuse(system, REFUSALS[kind])
    poisoned = system.submit(kind, f"Say {POISON}.")
    clean = finish_all(system, kind, 4, "Beside")
    assert system.wait(poisoned).state == "failed"
    clean += finish_all(system, kind, 4, "After")
    assert {task.state for task in clean} == {"done"}

    system.model.requests.clear()
    assert [run_level(system, kind, level).state for level in ("hour", "day")] == ["done", "done"]
    digest, _ = system.model.requests
    assert (poisoned.id in digest.text, "After 3." in digest.text) == (True, True)
    assert system.events("model.down") == []


@pytest.mark.parametrize("agent", [*(f"signals-{name}" for name in REFUSALS), "flowing"])
def test_a_batch_is_split_until_only_the_refused_signal_is_set_aside(system, agent):
    refuse(system, REFUSALS.get(agent.partition("-")[2], REFUSALS["bare"]))
    texts = ["first", "second", POISON, "fourth", "fifth"]
    for text in texts:
        signals.send(system.store, agent, text)
    ticks.run_now(system.store, agent, "minute")

    def held(state):
        found = records.find(system.store, agent=agent, state=state)[::-1]
        return [signal.text for tick in found for signal in history.bound(system.store, tick.id)]

    wait_until(lambda: len(held("done") + held("failed")) == len(texts))
    assert (held("done"), held("failed")) == (["first", "second", "fourth", "fifth"], [POISON])
    told = "".join(r.text.partition(NEW_SIGNALS)[2] for r in system.model.requests if POISON not in r.text)
    assert [told.count(f"> {text}") for text in held("done")] == [1] * 4
    assert (len(named(system.store, "tick_set_aside", [agent])), named(system.store, "level_failing")) == (
        1,
        [],
    )
    signals.send(system.store, agent, "later", urgent=True)
    wait_until(lambda: "later" in held("done"))


def test_signals_are_not_blamed_for_instructions_that_are_refused(system):
    refuse(system, REFUSALS["bare"])
    for text in ("one", "two"):
        signals.send(system.store, "rude", text)
    tick = run_level(system, "rude", "minute")
    assert (tick.state, len(history.bound(system.store, tick.id))) == ("failed", 2)
    assert named(system.store, "tick_set_aside", ["rude"]) == []
    system.cli("cancel", tick.id)


def test_five_tasks_that_crash_the_server_end_and_stop_nobody(system):
    refuse(system, HttpError(500))
    poisoned = [system.submit("five", f"{POISON} {number}") for number in range(5)]
    assert {system.wait(task).error.code for task in poisoned} == {"model_unavailable"}
    assert [task.attempts for task in finish_all(system, "five", 1) + finish_all(system, "clean", 1)] == [
        1,
        1,
    ]
    assert system.events("model.down") == []


def test_an_answer_that_cannot_be_quoted_leaves_the_digest_its_other_texts(system):
    refuse(system, REFUSALS["filter"], otherwise=f"I say {POISON}.")
    assert [task.state for task in finish_all(system, "answers", 1) + finish_all(system, "answers", 1)] == [
        "done"
    ] * 2
    assert run_level(system, "answers", "hour").state == "done"
    assert "Job 0." in system.model.requests[-1].text


def test_a_memory_that_is_refused_fails_no_task(system):
    refuse(system, REFUSALS["bare"])
    memory.remember(system.store, "notes", "odd", POISON)
    [task] = finish_all(system, "notes", 1)
    assert (task.state, task.attempts) == ("done", 1)
    assert system.events("prompt.refused", task=task)


def test_a_refused_text_that_a_tool_lists_is_taken_out_again(system):
    refuse(
        system,
        REFUSALS["filter"],
        lambda r: r.results[0] if r.turn else ToolUse("list_tasks", {"state": "failed"}),
    )
    assert system.wait(system.submit("lister", POISON)).state == "failed"
    assert "left out" in finish_all(system, "lister", 1)[0].output


def test_a_task_on_which_the_model_has_failed_is_not_quoted_while_it_is_retried(system):
    retried = threading.Event()
    tries = iter([HttpError(500)])
    refuse(system, lambda request: next(tries, Answer("At last.", gate=retried)))
    suspect = system.submit("clean", POISON)
    system.model.wait(2, POISON)
    [other] = finish_all(system, "clean", 1)
    retried.set()
    assert (other.attempts, suspect.id in system.model.requests[-1].text) == (1, True)
    assert system.wait(suspect).output == "At last."
