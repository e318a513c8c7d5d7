"""Runs that move: between two installations, and between Tickover and Strands."""

import json

import pytest

from tests.paths import FIXTURES
from tests.system.flow_steps import CODE, asking, descendants, trail
from tickover.testing import System, ToolUse
from tickover.testing.waiting import wait_until
from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.common.files import read_json
from tickover_store.model.entries import TaskMessage
from tickover_store.tasks import inbox, records
from tickover_workers.node.flows import snapshots

STRANDS = FIXTURES / "strands"

CONFIG = """
[agents]
ops = { instructions = "Role: ops." }
triage = { instructions = "Role: triage." }
fixer = { instructions = "Role: fixer." }
checker = { instructions = "Role: checker." }

[flows.digest_graph]
kind = "graph"
nodes.plan = { agent = "ops", prompt = "plan" }
nodes.facts = { agent = "ops", prompt = "facts" }
nodes.risks = { agent = "ops", prompt = "risks" }
nodes.write = { agent = "ops", prompt = "write" }
edges = [
  { from = "plan", to = "facts" },
  { from = "plan", to = "risks" },
  { from = "facts", to = "write" },
  { from = "risks", to = "write" },
]

[flows.repair_swarm]
kind = "swarm"
agents = ["triage", "fixer", "checker"]

[flows.outer]
kind = "graph"
nodes = { first = { call = "steps:first" }, inner = { flow = "loop" } }
edges = [{ from = "first", to = "inner" }]

[flows.loop]
kind = "graph"
start = "work"
nodes = { work = { call = "steps:second" }, ask = { ask = "Go on?" } }
edges = [{ from = "work", to = "ask" }, { from = "ask", to = "work", when = "nodes.ask.runs < 3" }]

[flows.poll]
kind = "graph"
nodes.all = { ask = "Your vote?", each = "['ann', 'bob']" }

[flows.paused]
kind = "graph"
nodes = { plan = { agent = "ops", prompt = "plan" }, ask = { ask = "Go on?" } }
edges = [{ from = "plan", to = "ask" }]

[flows.signed]
kind = "sop"
[[flows.signed.steps]]
subject = "Draft"
executor = { agent_id = "ops", session_key = "main" }
verifier = { type = "human" }
max_attempts = 2
"""


def model(request):
    if "Role: fixer." in request.system:
        return ToolUse("handoff_to_agent", {"agent_name": "checker", "message": "Check it."})
    return "checked" if "Role: checker." in request.system else f"new {request.prompt.split()[0]}"


def installation():
    return System(CONFIG, model=model, files={"steps.py": CODE}, roles=["worker"])


@pytest.fixture(scope="module")
def here():
    with installation() as system:
        yield system


@pytest.fixture(scope="module")
def there():
    with installation() as system:
        yield system


def restore(system, flow, document):
    return snapshots.restore(system.store, Catalog(system.store).definitions(), flow, document)


def decide(system, task, step, type="answer", text="yes"):
    asked = asking(system, task, step)
    inbox.send(system.store, asked.id, TaskMessage(type=type, text=text))
    return system.wait(asked)


def steps(system, task):
    return {step.step: step for step in descendants(system, task.id)}


@pytest.fixture(params=["utf-8", "utf-8-sig", "utf-16"])
def saved(request, tmp_path):
    """A Strands file as it is, and as Windows editors save it."""

    def read(name):
        newline = "\n" if request.param == "utf-8" else "\r\n"
        (tmp_path / name).write_text((STRANDS / name).read_text(), request.param, newline=newline)
        return read_json(tmp_path / name)

    return read


def test_a_strands_graph_goes_on_after_its_finished_node(here, saved):
    task = here.wait(restore(here, "digest_graph", saved("graph-midrun.json")))
    ran = steps(here, task)
    assert sorted(ran) == ["facts", "risks", "write"]
    assert all(text in ran["facts"].input for text in ["footbridge proposal", "Plan: cover"])
    assert (task.output["output"], task.output["nodes"]["plan"]["output"][:11]) == (
        "new write",
        "Plan: cover",
    )


def test_a_strands_swarm_goes_on_with_its_handoff_and_context(here, saved):
    task = here.wait(restore(here, "repair_swarm", saved("swarm-midrun.json")))
    ran = steps(here, task)
    assert (sorted(ran), task.output) == (["checker", "fixer"], {"output": "checked"})
    assert all(text in ran["fixer"].input for text in ["nightly export", "cope with rows", "row 212"])


@pytest.mark.parametrize(
    ("flow", "file", "output"),
    [
        ("digest_graph", "graph-completed.json", "Digest: a"),
        ("repair_swarm", "swarm-completed.json", "Check: all"),
    ],
)
def test_a_finished_strands_run_restores_as_done(here, saved, flow, file, output):
    task = restore(here, flow, saved(file))
    assert (task.state, steps(here, task)) == ("done", {})
    assert task.output["output"].startswith(output)
    assert restore(here, flow, snapshots.take(here.store, task.id)).output == task.output


def test_a_run_saved_inside_a_nested_loop_goes_on_elsewhere_at_the_same_place_and_count(
    here, there, tmp_path
):
    task, file = here.submit("outer", {"trail": "loop"}), tmp_path / "run.json"
    decide(here, task, "ask")
    asking(here, task, "ask#2")
    app_data = {"ticket": 10**20, "note": "naïve", "empty": [], "nothing": None}
    here.cli("flow", "snapshot", task.id, file, "--app-data", json.dumps(app_data))
    document = json.loads(file.read_text())
    assert (document["scope"], document["schema_version"], document["app_data"]) == (
        "multiAgent",
        "1.0",
        app_data,
    )

    wrong = there.run("flow", "restore", "loop", file)
    assert (wrong.returncode, "orchestrator_id is 'outer'" in wrong.stderr) == (1, True)
    moved = records.get(there.store, there.cli("flow", "restore", "outer", file)["id"])
    decide(there, moved, "ask#2")
    decide(there, moved, "ask#3", text="the end")
    assert there.wait(moved).output["output"] == "the end"
    assert (trail(here, "loop"), trail(there, "loop")) == ({"first": 1, "second": 2}, {"second": 1})
    assert snapshots.take(there.store, moved.id)["app_data"] == app_data


def test_a_run_whose_journal_is_in_the_archive_has_the_same_snapshot():
    config = """
        store = { archive = "archive", archive_after = "0s" }
        agents.ops.instructions = "Work."
        flows.pair = { kind = "swarm", agents = ["ops"] }
    """
    with System(config, roles=("worker",)) as system:
        task = system.wait(system.submit("pair", "Greet."))
        before = snapshots.take(system.store, task.id)["data"]
        assert system.store.redis.exists(system.store.keys.journal(task.id))
        system.start("projector")
        wait_until(lambda: not system.store.redis.exists(system.store.keys.journal(task.id)))
        assert snapshots.take(system.store, task.id)["data"] == before


def test_a_snapshot_keeps_the_finished_items_of_a_map(here, there):
    task = here.submit("poll", "go")
    decide(here, task, "all[1]", text="no")
    moved = restore(there, "poll", snapshots.take(here.store, task.id))
    decide(there, moved, "all[0]")
    assert there.wait(moved).output["output"] == ["yes", "no"]


def test_a_procedure_moves_with_its_count_of_rejections(here, there):
    task = here.submit("signed", "go")
    decide(here, task, "step-1-verdict", "reject")
    asking(here, task, "step-1-verdict#2")
    moved = restore(there, "signed", snapshots.take(here.store, task.id))
    decide(there, moved, "step-1-verdict#2", "reject")
    assert (there.wait(moved).error.code, list(steps(there, moved))) == ("rejected", ["step-1-verdict#2"])


def test_strands_goes_on_from_our_snapshot(here):
    from strands import Agent
    from strands.models.openai import OpenAIModel
    from strands.multiagent import GraphBuilder
    from strands.multiagent._snapshot import load_snapshot
    from strands.types._snapshot import Snapshot

    task = here.submit("paused", "go")
    asking(here, task)
    wait_until(lambda: here.events("node_done", task=task), "the plan")
    builder = GraphBuilder()
    for name in ["plan", "ask"]:
        local = OpenAIModel(client_args={"base_url": here.model.url, "api_key": "none"}, model_id="scripted")
        builder.add_node(Agent(model=local, system_prompt=f"Strands {name}.", callback_handler=None), name)
    builder.add_edge("plan", "ask")
    builder.set_graph_id("paused")
    builder.set_max_node_executions(5)
    graph = builder.build()
    load_snapshot(graph, Snapshot.from_dict(snapshots.take(here.store, task.id)))
    graph("go")
    (request,) = here.model.seen("Strands ")
    assert ("Strands ask." in request.system, "new plan" in request.prompt) == (True, True)
