import json

import pytest

from tests.paths import FIXTURES
from tests.workers.node.flows.playing import graph
from tickover_schedules.definitions.namespace import Definitions
from tickover_store.model.errors import Invalid, Refused
from tickover_workers.node.flows.snapshots.restoring import resume

STRANDS = FIXTURES / "strands"
DIAMOND = "plan>facts; plan>risks; facts>write; risks>write"


def load(name):
    return json.loads((STRANDS / f"{name}.json").read_text())


def plan_of(document, links=DIAMOND, name="digest_graph"):
    swarm = {"kind": "swarm", "agents": ["triage", "fixer", "checker"]}
    definitions = Definitions.model_validate(
        {
            "models": {"default": {"base_url": "http://localhost/v1", "name": "m"}},
            "agents": {agent: {"instructions": "Work."} for agent in ["ops", *swarm["agents"]]},
            "flows": {"digest_graph": graph(links), "repair_swarm": swarm},
        }
    )
    return resume(definitions, name, document)[1]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"scope": "agent"}, "scope is 'agent'"),
        ({"schema_version": "2.0"}, "schema_version is '2.0'"),
        ({"data": {"orchestrator_id": "other"}}, "orchestrator_id is 'other'"),
    ],
)
def test_a_wrong_scope_version_or_id_is_refused_by_name(change, named):
    with pytest.raises(Refused, match=named):
        plan_of(load("graph-midrun") | change)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"type": "swarm"}, "type is 'swarm'"),
        ({"next_nodes_to_execute": ["fact"]}, "'fact'.*Did you mean 'facts'"),
        ({"node_results": {}}, "'plan' has finished"),
        ({"node_results": {"plan": {"result": 7}}}, "data.state.node_results.plan.result"),
        (
            {"node_results": {"plan": {"result": {"message": {"content": [{"text": None}]}}}}},
            "message.content",
        ),
        ({"current_task": [{"image": {}}]}, "'image' content"),
        ({"tickover": {"input": "x", "progress": {"results": {"gone": {}}}}}, "step 'gone'"),
        ({"tickover": {"version": 2, "input": "x", "progress": {}}}, "tickover.version"),
    ],
)
def test_a_state_that_does_not_fit_the_flow_is_refused_with_the_cause(change, named):
    document = load("graph-midrun")
    document["data"]["state"] |= change
    with pytest.raises((Invalid, Refused), match=named):
        plan_of(document)


def test_a_task_in_content_blocks_is_read_as_text():
    document = load("graph-midrun")
    document["data"]["state"]["current_task"] = [{"text": "One."}, {"text": "Two."}]
    assert "One.\nTwo." in plan_of(document).pending[0].input


def test_a_join_that_strands_did_not_list_still_gets_the_finished_branch():
    document = load("graph-completed")
    done = ["plan", "facts"]
    document["data"]["state"] |= {"status": "executing", "completed_nodes": done, "execution_order": done}
    document["data"]["state"]["next_nodes_to_execute"] = ["risks"]
    assert [step.name for step in plan_of(document).pending] == ["risks"]


def test_a_strands_run_saved_in_a_loop_goes_round_at_the_right_count():
    document = load("graph-completed")
    order = ["plan", "facts", "risks", "facts", "risks"]
    document["data"]["state"] |= {
        "status": "executing",
        "completed_nodes": order[:3],
        "execution_order": order,
    }
    links = "plan>facts; facts>risks; risks>facts:nodes.risks.runs < 3; risks>write:nodes.risks.runs >= 3"
    (step,) = plan_of(document, links).pending
    assert step.name == "facts#3"
    assert "Plan: cover" in step.input


def test_a_failed_swarm_goes_on_with_the_agent_that_failed():
    document = load("swarm-midrun")
    state = document["data"]["state"]
    state["node_results"]["fixer"] = {"result": {"type": "exception", "message": "boom"}, "status": "failed"}
    state |= {"status": "failed", "next_nodes_to_execute": []}
    assert [step.name for step in plan_of(document, name="repair_swarm").pending] == ["fixer"]


def test_a_finished_strands_graph_is_done_whatever_our_conditions_would_say():
    plan = plan_of(load("graph-completed"), f"{DIAMOND}:input.urgent")
    assert (plan.failure, plan.pending, plan.output["output"][:7]) == (None, [], "Digest:")
