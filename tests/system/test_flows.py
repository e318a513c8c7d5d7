"""Flows on a real worker. Each test has its own flow, so they share one system."""

import json
import os

import pytest

from tests.paths import FIXTURES
from tests.system.flow_steps import CODE, asking, descendants, trail
from tickover import Client
from tickover.testing import Answer, HttpError, System, ToolUse, by_turn
from tickover.testing.waiting import wait_until
from tickover_store.admin.verify import verify
from tickover_store.model.entries import TaskMessage
from tickover_store.model.errors import Refused
from tickover_store.tasks import inbox, lifecycle, records

AGENTSCOPE = FIXTURES / "agentscope"
SECRET = "granted-value-123"

CONFIG = """
[store]
backoff = "10ms"

[models.large]
base_url = "$MODEL_URL"
name = "example-large"

[models.broken]
base_url = "$MODEL_URL"
name = "example-broken"

[agents]
writer = { instructions = "Role: writer." }
reviewer = { instructions = "Role: reviewer.", tools = ["files"] }
publisher = { instructions = "Role: publisher." }
summariser = { instructions = "Role: summariser." }
drafter = { instructions = "Role: drafter." }
judge = { instructions = "Role: judge." }
frugal = { instructions = "Role: frugal.", budget = { calls = 1, per = "month" } }
keeper = { instructions = "Role: keeper.", tools = ["files"] }
reader = { instructions = "Role: reader.", tools = ["files"] }
guarded = { instructions = "Role: guarded.", tools = ["files"], approve = ["write_file"] }
careful = { instructions = "Role: careful.", tools = ["files"], approve = ["write_file"] }
filer = { instructions = "Role: filer.", tools = ["files"] }
ping = { instructions = "Role: ping." }
pong = { instructions = "Role: pong." }
timed = { instructions = "Role: timed.", minute = { flow = "on_tick" } }

[flows]
recap = { kind = "sop", file = "sop-minimal.json" }
release = { kind = "sop", file = "sop-agent-and-human.json" }
rally = { kind = "swarm", agents = ["ping", "pong"], ping_pong = 3 }
own = { kind = "runner", runner = "steps:events", env = ["GRANTED"] }
secrets = { kind = "graph", env = ["GRANTED"], nodes.look = { call = "steps:secrets" } }
question = { kind = "graph", nodes.ask = { ask = "Which?" } }
on_tick = { kind = "graph", nodes.only = { agent = "summariser", prompt = "On a tick." } }
items = { kind = "graph", nodes.all = { call = "steps:item", each = "input.items" } }
retried = { kind = "graph", nodes.inner = { flow = "fragile", max_attempts = 2 } }

[flows.diamond]
kind = "graph"
nodes.first = { call = "steps:first" }
nodes.second = { call = "steps:second" }
nodes.long = { ask = "Go on?" }
nodes.skipped = { call = "steps:fragile" }
nodes.last = { call = "steps:last" }
edges = [
  { from = "first", to = "second" },
  { from = "first", to = "long" },
  { from = "first", to = "skipped", when = "input.second == 'never'" },
  { from = "second", to = "last" },
  { from = "long", to = "last" },
  { from = "skipped", to = "last" },
]

[flows.fragile]
kind = "graph"
nodes = { first = { call = "steps:first" }, fragile = { call = "steps:fragile" } }
edges = [{ from = "first", to = "fragile" }]

[flows.routes]
kind = "graph"
nodes.fragile = { call = "steps:fragile", max_attempts = 2, on_failure = "last" }
nodes.stuck = { call = "steps:stuck", timeout = "200ms", on_failure = "last" }
nodes.unanswered = { ask = "Anyone?", timeout = "200ms", on_failure = "last" }
nodes.nested = { flow = "question", timeout = "200ms", on_failure = "last" }
nodes.last = { call = "steps:last" }

[flows.shaped]
kind = "graph"
nodes.score = { agent = "judge", output_schema = { type = "object", required = ["score"] } }
nodes.last = { call = "steps:last" }
edges = [{ from = "score", to = "last", when = "nodes.score.output.score > 5" }]

[flows.mean]
kind = "graph"
nodes = { a = { call = "steps:mean" }, b = { ask = "So?" } }
edges = [{ from = "a", to = "b" }]

[flows.costly]
kind = "graph"
nodes = { a = { agent = "frugal" }, b = { agent = "frugal" } }
edges = [{ from = "a", to = "b" }]

[flows.strict]
kind = "sop"
[[flows.strict.steps]]
subject = "Draft"
executor = { agent_id = "drafter", session_key = "main" }
verifier = { type = "human", question = "Good?" }
max_attempts = 2

[flows.unattended]
kind = "sop"
steps = [{ subject = "Write", executor = { agent_id = "careful", session_key = "c" } }]
[flows.unattended.session_settings.c]
permission_mode = "dont_ask"
chat_model_config = { model = "example-broken" }
fallback_chat_model_config = { model = "example-large", parameters = { temperature = 0.25 } }

[flows.own_files]
kind = "sop"
workspace_grain = "per_session_key"
steps = [
  { subject = "File", executor = { agent_id = "filer", session_key = "a" } },
  { subject = "File", executor = { agent_id = "filer", session_key = "b" } },
  { subject = "File", executor = { agent_id = "filer", session_key = "a" }, verifier.type = "human" },
]

[flows.shared_files]
kind = "sop"
session_settings = { g.permission_mode = "bypass" }
steps = [
  { subject = "Keep", executor = { agent_id = "keeper", session_key = "k" } },
  { subject = "Read", executor = { agent_id = "reader", session_key = "r" } },
  { subject = "Guard", executor = { agent_id = "guarded", session_key = "g" } },
]
"""


@pytest.fixture(scope="module")
def system():
    # The procedures are run as a Windows editor saves them.
    files = {file.name: "\ufeff" + file.read_text().replace("\n", "\r\n") for file in AGENTSCOPE.iterdir()}
    files["steps.py"] = CODE
    env = {"GRANTED": SECRET, "WITHHELD": "withheld-value-123"}
    with System(CONFIG, files=files, env=env, roles=["worker"]) as system:
        yield system
        assert verify(system.store).problems == []


def send(system, task, type, text=""):
    return inbox.send(system.store, task.id, TaskMessage(type=type, text=text))


def logged(system, task):
    return [event for event in system.events(task=task) if "." not in event.type]


def test_a_join_runs_once_after_every_branch_taken_and_nothing_is_overwritten(system):
    task = system.submit("diamond", {"trail": "diamond", "second": "an input field"})
    asking(system, task)
    wait_until(lambda: len(system.events("node_done", task=task)) == 2, "the short branch")
    assert system.wait(task, "waiting").waiting_for == "children"
    send(system, task, "answer", "yes")
    done = system.wait(task)
    assert done.output["output"] == {"second": {"output": "second"}, "long": {"output": "yes"}}
    assert done.input["second"] == "an input field"
    assert trail(system, "diamond") == {"first": 1, "second": 1, "last": 1}


def test_a_flow_streams_its_steps_with_their_duration_and_usage(system):
    system.model.play(Answer("Three points.", usage=(30, 4)), when="Role: summariser.")
    with Client(system.url) as client:
        task = client.submit("recap", "The notes.")
        events = [event for event in client.stream(task.id) if "." not in event.type]
    assert [event.type for event in events] == [
        "flow_start",
        "warning",
        "node_start",
        "node_done",
        "flow_done",
    ]
    assert "'example-small'" in events[1].data["message"]
    assert (events[-1].data["output"], events[-1].data["steps"]) == ("Three points.", 1)
    for event in events[-2:]:
        assert (event.data["usage"]["input_tokens"], event.data["seconds"] > 0) == (30, True)


def test_requeueing_repeats_only_what_did_not_finish_unless_it_is_fresh(system):
    failed = system.wait(system.submit("fragile", {"trail": "requeue"}))
    assert (failed.state, "still broken" in failed.error.message) == ("failed", True)
    lifecycle.requeue(system.store, failed.id, fresh=True)
    assert system.wait(failed).state == "failed"
    system.write("requeue.mended", "")
    system.cli("requeue", failed.id)
    assert system.wait(failed).output["output"] == "mended"
    assert trail(system, "requeue") == {"first": 2, "fragile": 3}
    assert list(trail(system, "requeue-keys").values()) == [1, 2]
    assert [event.type for event in logged(system, failed)][-4:] == [
        "error",
        "flow_start",
        "node_done",
        "flow_done",
    ]


def test_a_failed_map_keeps_its_finished_items(system):
    task = system.submit("items", {"items": [{"trail": "map", "n": n} for n in range(5)]})
    assert "all[2]" in system.wait(task).error.message
    finished = [step.input["n"] for step in descendants(system, task.id) if step.state == "done"]
    system.write("map.mended", "")
    lifecycle.requeue(system.store, task.id)
    assert system.wait(task).output["output"] == [0, 10, 20, 30, 40]
    assert [trail(system, "map")[f"item{n}"] for n in [*finished, 2]] == [1] * len(finished) + [2]


@pytest.mark.parametrize("size", [0, 210])
def test_a_map_gives_its_outputs_in_order_and_its_own_turns_do_not_grow_with_it(system, size):
    task = system.submit("items", {"items": [{"trail": "many", "n": -n} for n in range(size)]})
    assert system.wait(task, timeout=120).output["output"] == [-10 * n for n in range(size)]
    assert len(system.events("task.started", task=records.steps(system.store, task.id)["all"])) <= 2


def test_every_kind_of_node_can_time_out_or_run_out_of_attempts_and_take_its_route(system):
    given = system.wait(system.submit("routes", {"trail": "routes"})).output["output"]
    assert {name: node["error"]["code"] for name, node in given.items()} == {
        "fragile": "raised",
        "stuck": "timeout",
        "unanswered": "timeout",
        "nested": "timeout",
    }
    assert trail(system, "routes") == {"fragile": 2, "last": 1}


def test_a_nested_flow_is_retried_from_where_it_failed(system):
    assert system.wait(system.submit("retried", {"trail": "retried"})).state == "failed"
    assert trail(system, "retried") == {"first": 1, "fragile": 2}


def test_an_agent_is_asked_again_until_its_output_fits_the_schema(system):
    system.model.play(by_turn("Quite good!", '{"mark": 9}', '{"score": 9}'), when="Role: judge.")
    task = system.wait(system.submit("shaped", {"trail": "shaped"}))
    assert (task.output["output"], task.usage.calls) == ({"score": {"output": {"score": 9}}}, 3)


def test_a_step_waits_for_its_agents_budget(system):
    task = system.submit("costly", "go")
    wait_until(
        lambda: any(step.waiting_for == "budget" for step in descendants(system, task.id)), "the budget"
    )
    assert len(system.model.seen("Role: frugal.")) == 1


def test_cancel_stops_the_steps_and_requeue_brings_them_back(system):
    task = system.submit("question", "go")
    step = asking(system, task)
    lifecycle.cancel(system.store, task.id)
    assert system.wait(step).state == "cancelled"
    lifecycle.requeue(system.store, task.id)
    assert asking(system, task).id == step.id
    send(system, step, "answer", "this one")
    assert system.wait(task).output["output"] == "this one"


def test_a_run_keeps_the_definition_that_it_started_with(system):
    task = system.submit("diamond", {"trail": "frozen", "second": ""})
    asking(system, task)
    system.apply(CONFIG.replace('nodes.last = { call = "steps:last" }', 'nodes.last = { ask = "New?" }'))
    try:
        send(system, task, "answer", "yes")
        assert system.wait(task).state == "done"
    finally:
        system.apply(CONFIG)
    assert trail(system, "frozen")["last"] == 1


def test_a_function_gets_only_the_secrets_of_its_flow_and_they_stay_out_of_the_log(system):
    assert system.wait(system.submit("secrets", "go")).output["output"] == ["[secret:GRANTED]", None]


def test_a_level_starts_its_flow(system):
    system.model.play("Seen to.", when="On a tick.")
    system.cli("signal", "timed", "the roof leaks", "--urgent")
    wait_until(lambda: records.find(system.store, agent="on_tick", state="done"), "the level's flow")
    assert "the roof leaks" in system.model.seen("On a tick.")[0].prompt


def test_the_agentscope_procedure_runs_with_its_models_sessions_and_verifiers(system):
    def judge(request):
        return ToolUse("submit_verdict", {"passed": "second draft" in request.prompt, "message": "Too long."})

    system.model.play(by_turn("the changes", "first draft", "second draft"), when="Role: writer.")
    system.model.play(judge, when="Role: reviewer.")
    system.model.play(by_turn("copy", "better copy"), when="Role: publisher.")
    task = system.submit("release", "The changelog.")
    send(system, asking(system, task, "step-3-verdict"), "reject", "Add a greeting.")
    send(system, asking(system, task, "step-3-verdict#2"), "approve")
    assert system.wait(task).output == {"output": "better copy"}

    writes, reviews, copies = (
        system.model.seen(f"Role: {role}.") for role in ["writer", "reviewer", "publisher"]
    )
    assert [len(writes), len(reviews), len(copies)] == [3, 2, 2]
    assert ("Too long." in writes[-1].prompt, "Add a greeting." in copies[-1].prompt) == (True, True)
    assert (writes[0].body["model"], writes[0].body["temperature"]) == ("example-large", 0.7)
    assert copies[0].body["model"] == "scripted"
    assert ("read_file" in reviews[0].tools, "write_file" in reviews[0].tools) == (True, False)


def test_rejecting_the_last_attempt_ends_the_run_and_a_late_verdict_counts_for_nothing(system):
    task = system.submit("strict", "go")
    first = asking(system, task, "step-1-verdict")
    assert first.waiting_for == "approval"
    send(system, first, "reject", "No.")
    second = asking(system, task, "step-1-verdict#2")
    with pytest.raises(Refused):
        send(system, first, "approve")
    send(system, first, "reject", "No.")
    assert records.get(system.store, second.id).waiting_for == "approval"
    send(system, second, "reject", "Still no.")
    failed = system.wait(task)
    assert (failed.error.code, "Still no." in failed.error.message) == ("rejected", True)
    assert len(system.model.seen("Role: drafter.")) == 2

    lifecycle.requeue(system.store, task.id)
    send(system, asking(system, task, "step-1-verdict#3"), "approve")
    assert system.wait(task).state == "done"


def test_a_run_shares_one_workspace_and_bypass_skips_no_approval(system):
    write = ToolUse("write_file", {"path": "note.txt", "content": "from the keeper"})
    system.model.play(by_turn(write, "kept"), when="Role: keeper.")
    read = by_turn(ToolUse("read_file", {"path": "note.txt"}), lambda request: request.results[0])
    system.model.play(read, when="Role: reader.")
    system.model.play(by_turn(write, "written"), when="Role: guarded.")
    guarded = asking(system, system.submit("shared_files", "go"))
    assert (guarded.request.tool, "from the keeper" in guarded.input) == ("write_file", True)


def test_a_session_falls_back_to_its_second_model_and_dont_ask_refuses_what_needs_approval(system):
    write = ToolUse("write_file", {"path": "note.txt", "content": "unasked"})
    working = by_turn(write, lambda request: request.results[0])
    system.model.play(
        lambda request: HttpError(503) if request.body["model"] == "example-broken" else working,
        when="Role: careful.",
    )
    assert "needs approval" in system.wait(system.submit("unattended", "go")).output["output"]
    first, *_, last = (request.body for request in system.model.seen("Role: careful."))
    assert (first["model"], last["model"], last["temperature"]) == ("example-broken", "example-large", 0.25)


def test_each_session_key_has_a_workspace_and_a_fresh_run_has_new_ones(system):
    def file(request):
        if not request.results:
            return ToolUse("read_file", {"path": "note.txt"})
        if len(request.results) == 1:
            return ToolUse("write_file", {"path": "note.txt", "content": "filed before"})
        return str("filed before" in request.results[0])

    system.model.play(file, when="Role: filer.")
    task = system.submit("own_files", "go")
    for _ in range(2):
        asking(system, task)
        steps = records.steps(system.store, task.id)
        assert [steps[f"step-{n}"].output for n in (1, 2, 3)] == ["False", "False", "True"]
        lifecycle.cancel(system.store, task.id)
        lifecycle.requeue(system.store, task.id, fresh=True)


def test_a_workspace_goes_once_its_run_has_expired(system):
    root = system.folder / ".tickover/workspaces/.flows"
    living = system.submit("question", "go").id
    old = ["tickover/expired.0", f"tickover/{living}.0", "other-namespace/expired.0"]
    for name in [*old, "tickover/recent.0"]:
        (root / name / "notes").mkdir(parents=True)
    for name in old:
        os.utime(root / name, (0, 0))
    system.wait(system.submit("recap", "go"))
    assert [(root / name).exists() for name in [*old, "tickover/recent.0"]] == [False, True, True, True]


def test_a_function_that_returns_nan_leaves_valid_json(system):
    task = system.submit("mean", {"padding": 0})
    asking(system, task)
    assert records.steps(system.store, task.id)["a"].output == {"output": ["NaN", ""]}


def test_a_step_whose_input_is_too_long_is_named_and_never_starts(system):
    task = system.wait(system.submit("mean", {"padding": 2**20}))
    assert (task.error.code, "'b'" in task.error.message) == ("step_refused", True)
    assert [event.data["node"] for event in system.events("node_start", task=task)] == ["a"]


def test_a_run_holds_only_the_definitions_that_it_needs(system):
    task = system.submit("retried", {"trail": "needs"})
    assert sorted(records.spec(system.store, task.id)["flows"]) == ["fragile", "retried"]


def test_a_swarm_stops_at_ping_pong_and_refuses_a_handoff_to_a_stranger(system):
    def to(agent):
        return ToolUse("handoff_to_agent", {"agent_name": agent, "message": "yours"})

    system.model.play(to("pong"), when="Role: ping.")
    system.model.play(by_turn(to("writer"), to("ping")), when="Role: pong.")
    task = system.wait(system.submit("rally", "go"))
    assert task.error.code == "ping_pong"
    assert sorted(step.step for step in descendants(system, task.id)) == ["ping", "ping#2", "pong"]

    system.model.play(HttpError(401), when="Role: pong.")
    lifecycle.requeue(system.store, task.id)
    assert "pong#2" in system.wait(task).error.message


def test_a_runners_events_come_out_while_it_runs(system):
    task = system.submit("own", {"trail": "own"})
    wait_until(lambda: system.events("progress", task=task), "the runner's own event")
    assert records.get(system.store, task.id).state == "running"
    refused = system.run("flow", "snapshot", task.id, "runner.json")
    assert (refused.returncode, "runner" in refused.stderr) == (1, True)
    system.write("own.go", "")
    assert system.wait(task).output["tokens"] == 7
    events = logged(system, task)
    assert [event.type for event in events] == [
        "flow_start",
        *["agent_start", "agent_message", "progress", "runner_event", "agent_done"],
        "flow_done",
    ]
    assert events[3].data["percent"] == 50
    assert SECRET not in json.dumps([event.data for event in system.events()])


def test_a_runners_error_event_fails_it(system):
    system.write("broken.go", "")
    task = system.wait(system.submit("own", {"trail": "broken", "fail": True}))
    assert (task.error.code, task.error.message) == ("runner_error", "it went wrong")
    assert logged(system, task)[-1].data["message"] == "it went wrong"
