"""Flows whose workers die."""

import random
from collections import Counter
from pathlib import Path

from tests.inline import toml
from tests.system.flow_steps import CODE, asking, descendants, trail
from tests.workers.node.flows import random_graphs
from tickover.testing import System, ToolUse, by_turn
from tickover.testing.waiting import wait_until
from tickover_store.admin.verify import verify
from tickover_store.tasks import records

NESTED = """
[store]
lease = "2s"

[agents.ops]
instructions = "Work."
tools = ["effects:charge"]
approve = ["charge"]

[flows]
top = { kind = "graph", nodes.middle = { flow = "middle" } }
middle = { kind = "graph", nodes.bottom = { flow = "bottom" } }
own = { kind = "runner", runner = "steps:events" }

[flows.bottom]
kind = "graph"
nodes = { first = { call = "steps:first" }, pay = { agent = "ops" } }
edges = [{ from = "first", to = "pay" }]
"""
EFFECTS = '''
from steps import mark

def charge(cents: int) -> str:
    """Take money."""
    return mark({"trail": "nested"}, f"charged{cents}")
'''


def test_on_one_slot_a_restart_repeats_a_runner_but_no_step_of_flows_nested_three_deep():
    model, files = (
        by_turn(ToolUse("charge", {"cents": 5}), "Paid."),
        {"steps.py": CODE, "effects.py": EFFECTS},
    )
    with System(NESTED, model=model, files=files, roles=["worker"], concurrency=1) as system:
        task = system.submit("top", {"trail": "nested"})
        asking(system, task, "pay")
        runner = system.submit("own", {"trail": "runner"})
        wait_until(lambda: system.events("progress"), "the runner")
        system.worker.kill()
        system.redis.restart()
        system.write("runner.go", "")
        system.start("worker")
        system.cli("approve", task.id)

        assert system.wait(task).output["output"] == "Paid."
        assert trail(system, "nested") == {"first": 1, "charged5": 1}
        assert system.wait(runner).output["output"] == "hello"
        assert trail(system, "runner") == {"began": 2}


# The chosen calls hang until their worker is killed, so every kill cuts off a step, however fast the machine.
HANGING = """
def work(name, nodes, work=work):
    with open("calls", "ab", buffering=0) as calls:
        calls.write(b".")
        if calls.tell() in %s:
            __import__("time").sleep(600)
    return work(name, nodes)
"""


def test_random_graphs_end_as_the_reference_says_while_workers_are_killed():
    rng = random.Random(6)
    graphs = {f"g{n}": random_graphs.generate(rng) for n in range(12)}
    expected = {name: random_graphs.reference(blocks) for name, blocks in graphs.items()}
    tables = "\n".join(f"{name} = {toml(random_graphs.table(blocks))}" for name, blocks in graphs.items())
    config = f'[store]\nlease = "2s"\n[agents.ops]\ninstructions = "Idle."\n[flows]\n{tables}'
    marks = sorted(rng.sample(range(1, sum(runs.total() for _, runs in expected.values())), 3))
    files = {"random_graphs.py": Path(random_graphs.__file__).read_text() + HANGING % marks, "calls": ""}

    with System(config, files=files, roles=["worker"], concurrency=4) as system:
        worker, runs = system.worker, {name: system.submit(name, "go") for name in graphs}
        for mark in marks:
            wait_until(lambda mark=mark: (system.folder / "calls").stat().st_size >= mark, f"{mark} steps")
            worker.kill()
            worker = system.start("worker")

        for name, (outputs, counts) in expected.items():
            task = system.wait(runs[name], timeout=120)
            assert {node: shown["output"] for node, shown in task.output["nodes"].items()} == outputs
            assert Counter(step.step.partition("#")[0] for step in descendants(system, task.id)) == counts
            for type in ("node_start", "node_done"):
                assert Counter(event.data["node"] for event in system.events(type, task=task)) == counts
        assert len(system.events("task.retried")) >= len(marks)
        assert not records.find(system.store, state="waiting")
        assert verify(system.store).problems == []
