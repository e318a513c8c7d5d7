import json
import re
import threading

import pytest

from tests.system.shop import FILES, echo, effects, release, work
from tickover.testing import Answer, HttpError, System, ToolUse, by_turn
from tickover.testing.waiting import wait_until
from tickover_store.admin.verify import verify
from tickover_store.model.entries import TaskMessage
from tickover_store.tasks import deltas, inbox, journal, lifecycle, records
from tickover_store.tasks.presence import Viewer

CONFIG = """
[store]
backoff = "20ms"

[models.default]
base_url = "$MODEL_URL"
name = "scripted"
api_key_env = "MODEL_KEY"

[agents.ops]
instructions = "Keep the shop online."
tools = ["shop:tools", "tasks"]
env = ["SHOP_TOKEN"]
max_turns = 4

[agents.other]
instructions = "Mind your own work."
tools = ["shop:restart"]
minute.tools = ["shop:stock"]

[agents.broken]
instructions = "Use what is not there."
tools = ["shop:restrat"]
"""
ENV = {"MODEL_KEY": "sk-model-key", "SHOP_TOKEN": "shop-token-1", "OTHER_TOKEN": "other-token-1"}


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, files=FILES, env=ENV, roles=["worker"]) as system:
        yield system
        assert verify(system.store).problems == []


def turn(*calls, **options):
    return by_turn(Answer(calls=calls, **options), echo)


def test_a_task_uses_a_tool_and_logs_each_step(system):
    task = work(system, "ops", turn(ToolUse("stock", {"item": "tea"}), reasoning="Look first."))
    assert (task.state, task.attempts, task.usage.calls) == ("done", 1, 2)
    assert json.loads(task.output) == {"item": "tea", "left": 3}
    steps = [event.type for event in system.events(task=task)][2:]
    assert steps == ["model.replied", "tool.called", "tool.returned", "model.replied", "task.done"]
    first, second = system.model.requests
    assert first.system.startswith("Keep the shop online.")
    assert first.headers["authorization"] == "Bearer sk-model-key"
    assert second.messages[:-2] == first.messages
    assert second.messages[-2]["reasoning_content"] == "Look first."


def test_a_task_gets_the_minute_levels_tools(system):
    assert work(system, "other", lambda request: str(request.tools)).output == "['stock']"


def test_a_tool_that_cannot_be_loaded_fails_the_task_before_any_call(system):
    task = work(system, "broken", "unused")
    assert (task.error.code, task.attempts, system.model.requests) == ("tools", 1, [])
    assert "Did you mean 'restart'" in task.error.message


@pytest.mark.parametrize("fault", ["no_ids", "same_ids"])
def test_calls_of_one_turn_run_side_by_side_whatever_their_ids(system, fault):
    calls = Answer(calls=[ToolUse("meet", {"name": name}) for name in "abc"], fault=fault)
    assert work(system, "ops", by_turn(calls, calls, echo)).output == "a | b | c | a | b | c"


def test_a_serial_tool_runs_after_the_calls_before_it_and_before_the_rest(system):
    calls = ToolUse("hold"), ToolUse("alone"), ToolUse("stock", {"item": "tea"})
    task = work(system, "ops", turn(*calls), "running")
    wait_until(lambda: effects(system, task))
    release(system, task)
    system.wait(task)
    assert [name for name, _ in effects(system, task)] == ["hold", "alone", "tea"]


def test_a_tools_failure_goes_to_the_model(system):
    task = work(system, "ops", turn(*(ToolUse("fail", {"how": how}) for how in ("politely", "oops", "exit"))))
    assert task.output == "Error: Out of stock. | Error: KeyError: 'oops' | Error: SystemExit: 3"
    assert [event.data["ok"] for event in system.events("tool.returned", task=task)] == [False] * 3


@pytest.mark.parametrize(
    ("call", "finish", "told"),
    [
        (ToolUse("restart", '{"service": "we'), None, "not valid JSON"),
        (ToolUse("restart", '{"service": "\\ud800"}'), None, "not valid JSON"),
        (ToolUse("restart", '["web"]'), None, "not a JSON object"),
        (ToolUse("alone", ""), "length", "cut off"),
        (ToolUse("restart", {"name": "web"}), None, "'service' is a required property"),
        (ToolUse("restrat", {"service": "web"}), None, "Did you mean restart?"),
    ],
)
def test_a_bad_call_goes_back_to_the_model_and_never_runs(system, call, finish, told):
    task = work(system, "ops", turn(call, finish=finish))
    assert told in task.output
    assert (task.attempts, effects(system, task), system.events("tool.called", task=task)) == (1, [], [])


def test_a_call_that_was_cut_off_is_reported_as_unknown_and_its_neighbour_is_kept(system):
    task = work(system, "ops", turn(ToolUse("restart", {"service": "web"}), ToolUse("charge")), "running")
    wait_until(lambda: system.events("tool.returned", task=task))
    release(system, task)
    task = system.wait(task)
    assert re.fullmatch(r"web restarted \| Error: .*outcome is unknown.*", task.output)
    assert sorted(name for name, _ in effects(system, task)) == ["hold", "web"]
    assert (task.attempts, len(system.model.requests)) == (2, 2)


def test_an_idempotent_call_that_was_cut_off_runs_again_with_the_same_key(system):
    task = work(system, "ops", turn(ToolUse("sync")))
    first, second = effects(system, task)
    assert (task.output, first) == ("synced", second)


def test_the_turn_cap_starts_again_at_a_requeue_and_keys_at_a_fresh_start(system):
    task = work(system, "ops", Answer(calls=[ToolUse("alone")], fault="same_ids"))
    assert (task.error.code, task.usage.calls) == ("max_turns", 4)
    assert system.wait(lifecycle.requeue(system.store, task.id)).usage.calls == 8
    system.wait(lifecycle.requeue(system.store, task.id, fresh=True))
    assert len({key for _, key in effects(system, task)}) == 12


def test_a_long_result_is_cut_and_the_rest_can_be_read(system):
    def read_on(request):
        call = re.search(r'id "(.+?)"', request.results[0])[1]
        return ToolUse("read_result", {"id": call, "offset": 50_000, "length": 9})

    task = work(system, "ops", by_turn(ToolUse("dump", {"size": 100_000}), read_on, lambda r: r.results[1]))
    assert task.output.startswith("000005000\n")
    first, second, _ = system.model.requests
    assert len(second.results[0]) < 17_000
    assert ("read_result" in first.tools, "read_result" in second.tools) == (False, True)


def test_a_tool_gets_only_its_secrets_and_none_is_logged(system):
    calls = [ToolUse("leak", {"name": name}) for name in ENV]
    calls.append(ToolUse("leak", {"name": "SHOP_TOKEN", "raising": True}))
    task = work(system, "ops", turn(*calls, text="I guess shop-token-1 and sk-model-key."))
    assert task.output.split(" | ") == [
        "MODEL_KEY=None",
        "SHOP_TOKEN=[secret:SHOP_TOKEN]",
        "OTHER_TOKEN=None",
        "Error: RuntimeError: SHOP_TOKEN=[secret:SHOP_TOKEN]",
    ]
    refused = work(system, "ops", HttpError(400, "Wrong key: sk-model-key"))
    assert "[secret:MODEL_KEY]" in refused.error.message
    kept = f"{system.events()}{journal.read(system.store, task.id)}{system.worker.log}"
    assert [value for value in ENV.values() if value in kept] == []


def test_a_reply_streams_while_it_is_unfinished_and_a_new_call_starts_a_new_stream(system):
    def streams():
        texts = {}
        Viewer(system.store).watch([task.id])
        for delta in deltas.read(system.store, {task.id: "0"}):
            texts[delta.stream] = texts.get(delta.stream, "") + delta.text
        return list(texts.values())

    script = [Answer(text, fault="drip") for text in ("It is shop-token-1.", "One more.")]
    task = work(system, "ops", script, "running")
    wait_until(lambda: streams() == ["It is [secret:SHOP_TOKEN]."])
    lifecycle.cancel(system.store, task.id)
    lifecycle.requeue(system.store, task.id)
    wait_until(lambda: streams()[-1:] == ["One more."])
    assert lifecycle.cancel(system.store, task.id).output is None


def test_what_a_person_says_during_a_tool_call_reaches_the_next_request(system):
    task = work(system, "ops", by_turn(ToolUse("hold"), lambda request: request.prompt), "running")
    wait_until(lambda: effects(system, task))
    system.cli("say", task.id, "Leave the database alone.")
    release(system, task)
    assert (system.wait(task).output, len(system.model.requests)) == ("Leave the database alone.", 2)


def test_what_a_person_says_during_the_last_reply_is_answered_too(system):
    gate = threading.Event()
    task = work(system, "ops", by_turn(Answer("Done.", gate=gate), lambda r: f"Also: {r.prompt}"), "running")
    system.model.wait()
    inbox.send(system.store, task.id, TaskMessage(type="say", text="And the cache?"))
    gate.set()
    task = system.wait(task)
    assert (task.output, task.attempts, task.usage.calls) == ("Also: And the cache?", 1, 2)


def test_an_agent_schedules_and_lists_its_own_tasks(system):
    add = ToolUse("add_task", {"text": "Check again.", "at": "in 2 hours"})
    vague = ToolUse("add_task", {"text": "Check again.", "at": "whenever"})
    task = work(system, "ops", by_turn(add, vague, ToolUse("list_tasks", {"state": "scheduled"}), echo))
    [child] = records.find(system.store, parent=task.id)
    added, refused, listed = task.output.split(" | ")
    assert round((child.due - child.created).total_seconds() / 3600) == 2
    assert json.loads(listed) == [json.loads(added)]
    assert (json.loads(added)["id"], refused[:6]) == (child.id, "Error:")


def test_a_time_that_has_passed_adds_no_task_and_the_model_is_told_the_date(system):
    task = work(system, "ops", turn(ToolUse("add_task", {"text": "Check.", "at": "2021-03-01T09:00Z"})))
    assert re.search(rf"Monday 2021-03-01 .* has passed. It is \w+ {task.created.year}-", task.output)
    assert records.find(system.store, parent=task.id) == []
    assert "has passed" in system.run("task", "ops", "Late.", "--at", "2021-03-01", "--wait").stderr


def test_an_agent_requeues_its_own_failed_task_three_times_and_no_one_elses(system):
    own, foreign = (work(system, agent, HttpError(400), text="Doomed.") for agent in ("ops", "other"))

    def requeue(task):
        script = by_turn(ToolUse("requeue_task", {"id": task.id}), echo)
        said = work(system, "ops", lambda r: HttpError(400) if r.prompt == "Doomed." else script).output
        system.wait(task)
        return said

    assert ["Error" in requeue(own) for _ in range(4)] == [False, False, False, True]
    assert len(system.events("task.requeued", task=own)) == 3
    assert "another agent" in requeue(foreign)
