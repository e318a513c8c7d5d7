"""Endpoint faults, fallback, the breaker, rate limits and budgets, through real workers."""

import re

import pytest

from tests.system.shop import FILES, echo, work
from tickover.testing import Answer, HttpError, System, ToolUse, by_turn
from tickover.testing.waiting import wait_until
from tickover_store.admin.verify import verify
from tickover_store.tasks import budgets, journal, lifecycle, records

MODELS = {
    "default": "",
    "flaky": "",
    "down": "",
    "primary": 'fallback = "spare"',
    "spare": "",
    "limited": "requests_per_minute = 2",
    "keyless": 'api_key_env = "NO_SUCH_KEY"',
    "small": "context_window = 3000\nmax_tokens = 500",
    "priced": "max_tokens = 1000\nprice = { input = 0, output = 1000 }",
}
CONFIG = '[store]\nbackoff = "20ms"\n' + "".join(
    f"""
[models.{name}]
base_url = "$MODEL_URL"
name = "{name}"
{extra}

[agents.{name}]
instructions = "Work."
model = "{name}"
tools = ["shop:dump"]
max_attempts = {5 if name == "down" else 3}
"""
    for name, extra in MODELS.items()
)
CONFIG += """
[agents.thrifty]
instructions = "Work."
tools = ["shop:dump"]
task_budget = { calls = 2 }

[agents.paying]
instructions = "Work."
model = "priced"
budget = { usd = 2.5, per = "month" }
"""


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, files=FILES, roles=["worker"]) as system:
        yield system
        assert verify(system.store).problems == []


def asked(system):
    return [request.body["model"] for request in system.model.requests]


@pytest.mark.parametrize("fault", ["glued_done", "double_done", "noise", "plain_json", "no_usage"])
def test_a_quirky_endpoint_is_accepted_and_the_answering_model_recorded(system, fault):
    task = work(system, "default", Answer("Fine.", reasoning="Hm.", model="routed", fault=fault))
    [reply] = system.events("model.replied", task=task)
    assert (task.output, task.attempts, reply.data["answered_by"]) == ("Fine.", 1, "routed")
    assert task.usage.output_tokens > 0


@pytest.mark.parametrize("fault", ["empty_body", "error_body", "error_chunk", "no_finish", "disconnect", 500])
def test_a_failed_reply_is_retried_and_never_taken_for_the_answer(system, fault):
    first = HttpError(fault) if fault == 500 else Answer("Half", fault=fault)
    task = work(system, "default", [first, "Whole."])
    assert (task.output, task.attempts, task.usage.calls) == ("Whole.", 2, 1)


def test_a_fault_that_persists_for_one_task_ends_it(system):
    task = work(
        system, "flaky", lambda request: "OK" if request.is_test else Answer("Half", fault="no_finish")
    )
    assert (task.state, task.error.code, task.attempts, task.output) == (
        "failed",
        "model_unavailable",
        3,
        None,
    )


def test_a_429_is_waited_out_without_spending_an_attempt(system):
    task = work(
        system, "default", [HttpError(429, retry_after=1), *[HttpError(429, retry_after=0)] * 3, "Fine."]
    )
    first, second, *_ = system.model.requests
    assert (task.output, task.attempts) == ("Fine.", 1)
    assert second.time - first.time >= 1


@pytest.mark.parametrize(("status", "fix"), [(401, "api_key_env"), (403, "api_key_env"), (404, "base_url")])
def test_a_refusal_of_one_request_fails_at_once_and_names_the_fix(system, status, fix):
    task = work(system, "primary", lambda request: "OK" if request.is_test else HttpError(status))
    assert (task.state, task.attempts, set(asked(system))) == ("failed", 1, {"primary"})
    assert f"models.primary.{fix}" in task.error.message


def test_chat_models_alone_load_nothing_of_pydantic_ai_and_need_no_socks_proxy():
    config = '[agents.ops]\ninstructions = "Work."\ntools = ["probe:loaded"]'
    probe = "import sys\ndef loaded() -> list[str]:\n    return list(sys.modules)"
    env = {"ALL_PROXY": "socks5://127.0.0.1:9", "PYTHONPROFILEIMPORTTIME": "1"}
    with System(config, files={"probe.py": probe}, env=env, roles=["worker"]) as system:
        system.model.play(by_turn(ToolUse("loaded"), "Done."))
        task = system.wait(system.submit("ops", "Look."))
        [result] = [entry for entry in journal.read(system.store, task.id) if entry.type == "returned"]
        for loaded in (result.content, system.worker.log):
            assert ("tickover_workers.llm" in loaded, "pydantic_ai" in loaded) == (True, False)
        assert task.output == "Done."


def test_a_task_that_resumes_much_later_is_told_the_time_once():
    clock = "clock = { second = 0.1, minute = 0.2, hour = 0.4, day = 0.8 }\n"
    config = clock + '[agents.ops]\ninstructions = "Work."\ntools = ["people", "memory"]'
    script = by_turn(ToolUse("ask_human", {"question": "Now?"}), ToolUse("recall"), "Done.")
    with System(config, model=script, roles=["worker"]) as system:
        task = system.wait(system.submit("ops", "Ask."), "waiting")
        asked = system.store.now()
        wait_until(lambda: system.store.now() > asked + 1_000)
        system.cli("answer", task.id, "Yes.")
        assert system.wait(task).output == "Done."
    first, *later = (re.findall(r"It is .* (\S+ \S+) \+0000", each.text) for each in system.model.requests)
    assert later[0] == later[1]
    assert (len(later[0]), later[0][1] > first[0]) == (2, True)


def test_a_key_that_is_not_set_fails_before_any_request(system):
    task = work(system, "keyless", "unused")
    assert (task.error.code, asked(system)) == ("model_key", [])
    assert "NO_SUCH_KEY" in task.error.message


def test_a_reply_that_is_all_reasoning_fails_and_a_requeue_asks_again(system):
    task = work(system, "default", [Answer(reasoning="Well, well", finish="length"), "Fine."])
    assert task.error.code == "max_tokens"
    assert system.wait(lifecycle.requeue(system.store, task.id)).output == "Fine."


def test_an_overflow_shrinks_the_prompt_and_later_turns_remember(system):
    script = by_turn(ToolUse("dump", {"size": 15_000}), ToolUse("dump", {"size": 10}), echo)
    task = work(
        system,
        "default",
        lambda r: HttpError(400, "context_length_exceeded") if len(r.text) > 12_000 else script,
    )
    overflowed = [len(request.text) > 12_000 for request in system.model.requests]
    assert (task.state, task.attempts) == ("done", 1)
    assert (overflowed[1], overflowed[-2:]) == (True, [False, False])


def test_an_overflow_that_shrinking_cannot_mend_is_named(system):
    task = work(system, "default", HttpError(400, "context_length_exceeded"))
    assert (task.error.code, task.attempts) == ("context_overflow", 1)


def test_a_known_window_is_never_exceeded(system):
    task = work(system, "small", [*[ToolUse("dump", {"size": 9_000})] * 5, "Fine."], text="word " * 9_000)
    assert task.output == "Fine."
    assert max(len(request.text) for request in system.model.requests) <= 2_500 * 4


@pytest.mark.parametrize("error", [HttpError(503), HttpError(429, retry_after=600)])
def test_the_fallback_answers_within_the_same_attempt(system, error):
    task = work(system, "primary", lambda request: error if request.body["model"] == "primary" else "Spare.")
    [reply] = system.events("model.replied", task=task)
    assert (task.output, task.attempts, reply.data["model"]) == ("Spare.", 1, "spare")


def test_during_an_outage_tasks_wait_instead_of_failing(system):
    system.model.play(HttpError(503))
    submitted = [system.submit("down", f"Job {n}.") for n in range(6)]
    wait_until(lambda: sum(len(system.events("model.failed", task=task)) for task in submitted) >= 20)
    system.model.play("Back.")
    ended = [system.wait(task) for task in submitted]
    assert [task.output for task in ended] == ["Back."] * 6
    changes = [event.type for event in system.events() if event.type in ("model.down", "model.recovered")]
    assert changes[:2] == ["model.down", "model.recovered"]


def test_past_the_rate_limit_a_task_is_scheduled(system):
    ended = [work(system, "limited", "Fine.", "done", "scheduled") for _ in range(3)]
    assert ([task.state for task in ended], asked(system)) == (["done", "done", "scheduled"], [])
    assert "requests_per_minute" in ended[-1].reason
    lifecycle.cancel(system.store, ended[-1].id)


def test_past_its_own_budget_a_task_fails(system):
    task = work(system, "thrifty", ToolUse("dump", {"size": 10}))
    assert (task.error.code, len(system.model.requests)) == ("task_budget", 2)


def test_a_lost_call_is_charged_its_reservation_and_a_whole_one_its_cost(system):
    script = [Answer("Half", fault="disconnect"), HttpError(500), Answer("Fine.", usage=(5, 600))]
    assert work(system, "paying", script).usage.usd == 0.6
    assert budgets.spent(system.store, "paying", "month").usd == 1.6
    held = work(system, "paying", "unused", "waiting")
    assert (held.waiting_for, asked(system)) == ("budget", [])
    assert "$2.5 per month" in held.reason


SHARED = """
budget = {{ calls = {calls}, per = "month" }}

[clock]
hour = "1s"

[agents.lead]
instructions = "Lead."
tools = ["delegate"]
delegates = ["helper"]

[agents.helper]
instructions = "Help."
"""


def test_a_budget_of_ten_calls_holds_across_workers_and_a_restart_until_it_is_raised():
    def script(request):
        hand_over = request.prompt == "Hand over." and not request.turn
        return ToolUse("delegate", {"agent": "helper", "text": "Part."}) if hand_over else "Fine."

    def settled():
        return not any(records.find(system.store, state=state) for state in ("queued", "running"))

    with System(SHARED.format(calls=10), model=script, roles=["beat", "worker"]) as system:
        second = system.start("worker")
        submitted = [system.wait(system.submit("lead", "Hand over."))]
        wait_until(lambda: records.find(system.store, kind="tick", state="done"), "a digest")
        submitted += [system.submit("lead", f"Job {n}.") for n in range(49)]
        wait_until(settled)
        second.kill()
        system.worker.kill()
        system.redis.restart()
        system.worker.start()
        submitted.append(system.wait(system.submit("helper", "One more."), "waiting"))
        assert len(system.model.requests) == 10
        assert len(system.events("budget.exhausted")) == 1

        system.apply(SHARED.format(calls=1000))
        assert {(task.state, task.attempts) for task in map(system.wait, submitted)} == {("done", 1)}
