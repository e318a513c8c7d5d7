import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workers.node.flows import random_graphs
from tests.workers.node.flows.playing import Play, graph
from tickover_schedules.definitions.flows import problems
from tickover_workers.node.flows import planning
from tickover_workers.node.flows.plans import PlanInput
from tickover_workers.node.flows.progress import Progress

REVIEW = "plan>write; write>check; check>write:nodes.check.output.contains('REDO')"


def names(step):
    return step.name


def test_a_join_waits_for_the_long_branch_and_runs_once():
    play = Play(graph("a>short; a>long1; long1>long2; short>join; long2>join"))
    for name in ["a", "short", "long1"]:
        play.end(name, name)
    assert list(play.pending) == ["long2"]
    plan = play.run(names)
    assert [done.name for done in plan.finished].count("join") == 1
    assert plan.output["output"] == "join"


def test_a_join_does_not_wait_for_a_branch_that_was_skipped():
    play = Play(graph("a>b; a>c:input == 'other'; c>d; b>join; d>join"))
    assert list(play.run(names).output["nodes"]) == ["a", "b", "join"]


def test_a_node_gets_the_input_and_its_predecessors_under_separate_names():
    nodes = {"join": {"call": "m:f"}}
    play = Play(graph("first>topic; first>input; topic>join; input>join", nodes), {"topic": "bridges"})
    play.run(names)
    assert play.steps[-1].input == {"topic": "bridges"}
    assert play.steps[-1].spec.nodes == {"topic": {"output": "topic"}, "input": {"output": "input"}}


def test_a_later_round_sees_the_feedback_its_own_draft_and_what_came_before_the_loop():
    play = Play(graph(REVIEW, output="write"))
    for name, output in [("plan", "the plan"), ("write", "draft one"), ("check", "REDO: shorter")]:
        play.end(name, output)
    assert all(text in play.pending["write#2"].input for text in ["go", "the plan", "draft one", "shorter"])
    play.end("write#2", "draft two")
    play.end("check#2", "OK")
    assert play.plan.output["output"] == "draft two"


def test_uses_adds_an_earlier_node_and_input_replaces_the_input():
    nodes = {"c": {"call": "m:f", "uses": "a", "input": "{'was': input, 'b': nodes.b.output}"}}
    play = Play(graph("a>b; b>c", nodes))
    play.run(names)
    assert (play.steps[-1].input, list(play.steps[-1].spec.nodes)) == ({"was": "go", "b": "b"}, ["a", "b"])


def test_what_follows_a_loop_waits_for_its_last_round():
    play = Play(graph("a>b; b>after; b>c; c>b:nodes.c.runs < 3"))
    play.run(names, choose=lambda steps: steps[-1])
    assert [step.name for step in play.steps] == ["a", "b", "c", "b#2", "c#2", "b#3", "c#3", "after"]


def test_an_endless_loop_stops_at_max_steps_and_a_requeue_grants_as_many_again():
    play = Play(graph(REVIEW, max_steps=4))
    assert play.run(lambda step: "REDO").failure.code == "max_steps"
    assert len(play.steps) == 4
    play.renew()
    play.run(lambda step: "REDO")
    assert len(play.steps) == 8


def test_a_failure_takes_the_route_and_no_edge():
    play = Play(graph("a>b", {"a": {"agent": "ops", "on_failure": "mend"}, "mend": {"agent": "ops"}}))
    play.end("a", error="disk full")
    assert list(play.pending) == ["mend"]
    assert "disk full" in play.pending["mend"].input
    assert play.run(names).output["nodes"]["a"]["error"]["message"] == "disk full"


def test_several_ends_give_their_outputs_by_name():
    assert Play(graph("a>b; a>c")).run(names).output["output"] == {"b": "b", "c": "c"}


@pytest.mark.parametrize("links", ["a>b; a>c; b>last; c>last:false", "a>b; b>c; c>b:false; b>last"])
def test_a_branch_that_stops_short_of_the_last_node_is_no_end_of_its_own(links):
    assert Play(graph(links)).run(names).output["output"] == "last"


@pytest.mark.parametrize("when", ["nodes.a.output.score > 1", "nodes.a.output", "input.missing == 1"])
def test_a_condition_without_a_truth_value_fails_the_flow_by_name(when):
    failure = Play(graph(f"a>b:{when}")).run(names).failure
    assert (failure.code, failure.node) == ("bad_condition", "a")
    assert when in failure.message


def test_a_huge_integer_elsewhere_in_the_data_does_not_break_a_condition():
    assert "b" in Play(graph("a>b:input.n == 1"), {"n": 1, "id": 10**30}).run(names).output["nodes"]


def test_a_condition_in_a_nested_flow_does_not_take_an_outer_node_for_its_own():
    play = Play(graph("a>plan:false; a>b; plan>b; b>c:has(nodes.plan)"))
    play.spec = play.spec.model_copy(update={"nodes": {"plan": {"output": "the outer plan"}}})
    assert list(play.run(names).output["nodes"]) == ["a", "b"]


def items_of(step):
    inputs = PlanInput("t2", step.spec, step.input, Progress())
    return planning.plan(step.spec.definition(), inputs).pending


def test_an_item_of_a_map_gets_everything_but_the_list_itself():
    nodes = {"m": {"agent": "ops", "prompt": "Rate it.", "each": "input.towns"}}
    play = Play(graph("a>m", nodes), {"towns": ["Ely", "Rye"], "topic": "bridges"})
    play.end("a", "the rules")
    first, second = items_of(play.pending["m"])
    assert (first.name, second.name) == ("m[0]", "m[1]")
    assert all(text in first.input for text in ["Rate it.", "bridges", "the rules", "Ely"])
    assert "Rye" not in first.input


def test_a_map_reads_a_list_that_an_agent_wrote_as_text_and_refuses_anything_else():
    table = graph("a>m", {"m": {"call": "m:f", "each": "nodes.a.output"}})
    play = Play(table)
    play.end("a", "```json\n[1, 2]\n```")
    assert [(item.input, item.spec.nodes) for item in items_of(play.pending["m"])] == [(1, {}), (2, {})]
    assert Play(table).run(lambda step: "no list").failure.code == "bad_expression"


def test_a_nested_flow_gets_only_the_definitions_that_it_needs():
    play = Play(graph("a>n", {"n": {"flow": "inner"}}), inner=graph("x>y"), unrelated=graph("x>y"))
    play.end("a", "seen")
    spec = play.pending["n"].spec
    assert list(spec.flows) == ["inner"]
    (first,) = planning.plan(spec.definition(), PlanInput("t2", spec, "go", Progress())).pending
    assert "seen" in first.input


@pytest.mark.parametrize("batch", range(3))
def test_random_graphs_end_as_the_reference_says_in_whatever_order_steps_finish(batch):
    for seed in range(batch * 40, batch * 40 + 40):
        rng = random.Random(seed)
        blocks = random_graphs.generate(rng)
        play = Play(random_graphs.table(blocks))
        assert not list(problems({"f": play.flow}, []))
        plan = play.run(lambda step: random_graphs.work(step.input, step.spec.nodes), rng.choice)
        outputs = {name: node["output"] for name, node in plan.output["nodes"].items()}
        assert (outputs, Counter(step.node for step in play.steps)) == random_graphs.reference(blocks), seed


@settings(max_examples=60)
@given(st.sets(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 2)), max_size=9), st.randoms())
def test_any_tangle_of_edges_ends_the_same_in_any_order(links, rng):
    nodes = {f"n{n}": {"call": "m:f", "input": f"'n{n}'"} for n in range(5)}
    text = ";".join(
        f"n{a}>n{b}:nodes.n{a}.runs < 3 && nodes.n{a}.output % 4 != {k}" for a, b, k in sorted(links)
    )
    table = graph(text, nodes, start=["n0", "n1"], max_steps=500)
    plans = [
        Play(table).run(lambda step: random_graphs.work(step.input, step.spec.nodes), choose)
        for choose in (rng.choice, lambda steps: steps[0])
    ]
    assert plans[0].failure is None
    assert plans[0].output == plans[1].output
