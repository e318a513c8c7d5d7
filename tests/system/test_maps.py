"""Maps that are large, or that have bad items."""

import pytest

from tests.system.flow_steps import CODE, trail
from tickover.operations import profiles
from tickover.testing import HttpError, System, wait_until
from tickover_store.admin.verify import verify
from tickover_store.tasks import lifecycle, records

CONFIG = """
store.backoff = "10ms"
agents.reader = { instructions = "Read.", budget = { calls = 1000 } }
agents.idle = { instructions = "Never runs.", queue = "unserved" }

[flows]
read = { kind = "graph", nodes.all = { agent = "reader", each = "input.items" } }
inner = { kind = "graph", nodes.one = { agent = "reader" } }
wide = { kind = "graph", nodes.all = { agent = "idle", each = "input.items" } }

[flows.finish]
kind = "graph"
nodes.all = { call = "steps:item", each = "input.items", on_item_failure = "finish" }

[flows.skip]
kind = "graph"
nodes.all = { call = "steps:item", each = "input.items", on_item_failure = "skip" }
nodes.last = { call = "steps:last" }
edges = [{ from = "all", to = "last", when = "has(nodes.all.failures)" }]

[flows.after]
kind = "graph"
nodes.book = { call = "big:book" }
nodes.count = { call = "big:count", each = "input.items" }
nodes.nested = { flow = "inner", each = "input.items" }
edges = [{ from = "book", to = "count" }, { from = "book", to = "nested" }]
"""
BIG = """
def book(input, nodes):
    return {"pages": ["page " * 40_000]}

def count(input, nodes):
    return len(nodes["book"]["output"]["pages"][0])
"""


@pytest.fixture(scope="module")
def system():
    with System(CONFIG, files={"steps.py": CODE, "big.py": BIG}, roles=["worker"]) as system:
        yield system
        assert verify(system.store).problems == []


def items(name):
    return {"trail": name, "items": [{"trail": name, "n": n} for n in range(20)]}


def memory(system):
    return system.store.redis.info("memory")["used_memory_dataset"]


def test_a_map_can_finish_the_other_items_and_a_requeue_runs_only_the_failed(system):
    failed = system.wait(system.submit("finish", items("finish")))
    assert all(words in failed.error.message for words in ("1 of 20 items failed", "all[2]", "bad item"))
    assert trail(system, "finish") == {f"item{n}": 1 for n in range(20)}
    system.write("finish.mended", "")
    lifecycle.requeue(system.store, failed.id)
    assert system.wait(failed).output["output"] == [n * 10 for n in range(20)]
    assert trail(system, "finish") == {f"item{n}": 1 + (n == 2) for n in range(20)}


def test_a_map_can_skip_its_failed_items_and_lists_them_for_the_next_node(system):
    seen = system.wait(system.submit("skip", items("skip"))).output["output"]["all"]
    assert seen["output"] == [None if n == 2 else n * 10 for n in range(20)]
    assert [(each["index"], each["code"]) for each in seen["failures"]] == [(2, "raised")]


def test_an_input_that_all_items_share_is_stored_once_and_each_model_call_has_it_whole(system):
    document, before = "word " * 100_000, memory(system)
    system.model.play(lambda request: f"{document in request.prompt} {request.prompt[-2:]}")
    done = system.wait(system.submit("read", {"document": document, "items": list(range(10, 40))}))
    assert done.output["output"] == [f"True {n}" for n in range(10, 40)]
    assert memory(system) - before < 10 * len(document)


def test_a_shared_output_reaches_functions_as_data_and_nested_flows_as_text(system):
    before = memory(system)
    system.model.play(lambda request: str(request.prompt.count("page ")))
    nodes = system.wait(system.submit("after", {"items": list(range(12))})).output["nodes"]
    assert (nodes["count"]["output"], nodes["nested"]["output"]) == ([200_000] * 12, ["40000"] * 12)
    assert memory(system) - before < 20 * 200_000


def test_a_reference_to_another_runs_data_stays_text(system):
    system.model.play("OK")
    other = system.wait(system.submit("read", {"secret": "x" * 300_000, "items": [1]}))
    [map] = records.steps(system.store, other.id).values()
    [item] = records.steps(system.store, map.id).values()
    assert f"stored once with task {map.id}" in item.input
    system.wait(system.submit("read", {"items": [item.input]}))
    assert "xxx" not in system.model.requests[-1].text


def test_usage_has_a_flows_calls_and_agrees_with_the_live_view(system):
    def calls(*words):
        return sum(row["calls"] for row in system.rows("usage", *words))

    system.model.play([HttpError(500), "OK"])
    flow, everyone = calls("--agent", "read"), calls()
    system.wait(system.submit("read", {"items": [1, 2, 3]}), "done")
    assert (calls("--agent", "read"), calls()) == (flow + 3, everyone + 3)
    shown = profiles.spending(system.store, "reader")
    assert profiles.spending(system.store).spent.calls == shown.spent.calls == everyone + 3
    done = system.run("usage", "--agent", "reader")
    assert f"{shown.taken.calls} of 1,000 calls" in done.stdout + done.stderr
    system.store.redis.delete(system.store.keys.view("usage", "days"))  # as the first release left it
    assert profiles.spending(system.store).spent == shown.spent
    system.wait(system.submit("reader", "One more."))
    assert profiles.spending(system.store).spent.calls == everyone + 4


def test_a_map_starts_only_the_items_that_redis_has_room_for(system):
    redis = system.store.redis
    redis.config_set("maxmemory", int((redis.info("memory")["used_memory"] + 5_000_000) / 0.9))
    try:
        flow = system.submit("wide", {"items": list(range(2_000))})
        [map] = wait_until(lambda: list(records.steps(system.store, flow.id).values()))
        wait_until(lambda: "wait for room" in (records.get(system.store, map.id).reason or ""))
        assert 0 < len(records.steps(system.store, map.id)) < 1_000
    finally:
        redis.config_set("maxmemory", 0)
    wait_until(lambda: redis.hlen(system.store.keys.steps(map.id)) == 2_000)
