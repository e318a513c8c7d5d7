"""What a flow adds to its steps: the gap between one and the next, and how a map's cost grows."""

import statistics
from itertools import pairwise

from benchmarks.harness import InstantModel, model_table, parser, percentile, report
from tickover.testing import System
from tickover_store.model.task import Task
from tickover_store.tasks import records

CHAIN = 20
CODE = "def same(input, nodes):\n    return input\n"


def chain(name: str, node: str) -> str:
    nodes = "".join(f"nodes.n{n} = {{ {node} }}\n" for n in range(CHAIN))
    edges = ", ".join(f'{{ from = "n{a}", to = "n{b}" }}' for a, b in pairwise(range(CHAIN)))
    return f'[flows.{name}]\nkind = "graph"\n{nodes}edges = [{edges}]\n'


CONFIG = f"""
[agents.worker]
instructions = "Answer."
concurrency = 8

{chain("agents", 'agent = "worker"')}
{chain("functions", 'call = "steps:same"')}
[flows.agent_map]
kind = "graph"
nodes.all = {{ agent = "worker", each = "input.items" }}

[flows.function_map]
kind = "graph"
nodes.all = {{ call = "steps:same", each = "input.items" }}
"""


def run(system: System, flow: str, input: object) -> Task:
    task = system.wait(system.submit(flow, input), timeout=900)
    if task.state != "done":
        raise SystemExit(f"{flow} did not finish: {task.error}")
    return task


def gaps(system: System, flow: str) -> list[float]:
    """Milliseconds from the end of each step to the start of the next, on the store's clock."""
    steps = records.steps(system.store, run(system, flow, "go").id)
    ordered = [steps[f"n{n}"] for n in range(CHAIN)]
    return [(after.started - before.finished).total_seconds() * 1000 for before, after in pairwise(ordered)]


def map_seconds(system: System, flow: str, size: int) -> float:
    task = run(system, flow, {"items": [f"item {n}" for n in range(size)]})
    if len(task.output["output"]) != size:
        raise SystemExit(f"{flow} lost items")
    return (task.finished - task.created).total_seconds()


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    repeats, small = (1, 10) if quick else (3, 100)
    with (
        InstantModel() as model,
        System(
            CONFIG + model_table(model),
            files={"steps.py": CODE},
            roles=["worker", "projector"],
            embedded=True,
        ) as system,
    ):
        for flow in ("agents", "functions"):
            gaps(system, flow)  # warms the worker
            measured = [gap for _ in range(repeats) for gap in gaps(system, flow)]
            report(f"Between steps, {flow}", measured, "ms", under=50)
            report("  95th percentile", percentile(measured, 95), "ms")
        for flow in ("agent_map", "function_map"):
            few, many = ([map_seconds(system, flow, n) for _ in range(repeats)] for n in (small, small * 10))
            report(f"{flow} of {small:,} items", few, "s")
            report(f"{flow} of {small * 10:,} items", many, "s")
            report("  ratio", statistics.median(many) / statistics.median(few), "times", under=12)


if __name__ == "__main__":
    main()
