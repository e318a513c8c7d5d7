"""Random graphs, and a small sequential interpreter that says how each must end.

A graph is a list of blocks with forward edges between them. A block is a node, or a loop: a list of blocks
of its own whose last node leads back to its first.
"""

import zlib
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

CALL = "random_graphs:work"


def work(name, nodes):
    """Every node's function. Its output depends on all that it was given."""
    output = zlib.crc32(repr([name, sorted((key, node["output"]) for key, node in nodes.items())]).encode())
    if name.startswith("frail") and output % 2:
        raise ValueError("as planned")
    return output


@dataclass
class Block:
    first: str
    last: str
    body: list["Block"] = field(default_factory=list)
    rounds: int = 1
    edges: list[tuple["Block", int | None]] = field(default_factory=list)
    """Each with the remainder, by 3, of the outputs for which it is not taken."""
    route: "Block | None" = None


def generate(rng, size=5, depth=2):
    return _blocks(rng, count(), rng.randint(2, size), depth, looped=False)


def _blocks(rng, numbers, size, depth, looped):
    blocks = []
    for place in range(size):
        inner = 0 < place < size - 1
        if depth and (inner or not looped) and rng.random() < 0.25:
            body = _blocks(rng, numbers, rng.randint(1, 4), depth - 1, looped=True)
            blocks.append(Block(body[0].first, body[-1].last, body, rng.randint(2, 3)))
        else:
            name = f"{'frail' if inner and rng.random() < 0.3 else 'node'}{next(numbers)}"
            blocks.append(Block(name, name))
    for place, block in enumerate(blocks):
        sources = rng.sample(
            blocks[:place], min(place, rng.choice([1, 1, 2, 3] if looped else [0, 1, 1, 2, 3]))
        )
        for source in sources:
            source.edges.append((block, rng.choice([None, None, 0, 1])))
        if block.first.startswith("frail"):
            block.route = rng.choice(blocks[place + 1 :])
    if looped:
        for block in blocks[:-1]:
            block.edges.append((blocks[-1], None))
    return blocks


def table(blocks):
    """The graph as a `[flows.*]` table."""
    nodes, edges = {}, []

    def add(block):
        if block.body:
            for inner in block.body:
                add(inner)
            again = f"nodes.{block.last}.runs % {block.rounds} != 0"
            edges.append({"from": block.last, "to": block.first, "when": again})
        else:
            route = {"on_failure": block.route.first} if block.route else {}
            nodes[block.first] = {"call": CALL, "input": repr(block.first), **route}
        for target, skip in block.edges:
            tests = [f"nodes.{block.last}.runs % {block.rounds} == 0"] if block.body else []
            tests += [] if skip is None else [f"nodes.{block.last}.output % 3 != {skip}"]
            edges.append(
                {"from": block.last, "to": target.first} | ({"when": " && ".join(tests)} if tests else {})
            )

    for block in blocks:
        add(block)
    return {"kind": "graph", "nodes": nodes, "edges": edges, "start": _starts(blocks), "max_steps": 1000}


def _starts(blocks):
    reached = {to.first for block in blocks for to in [*(to for to, _ in block.edges), block.route] if to}
    return [block.first for block in blocks if block.first not in reached]


def reference(blocks):
    """Each node's last output, and how often it ran."""
    outputs, runs = {}, Counter()

    def sequence(blocks, fed):
        for block in blocks:
            if block.first not in fed:
                continue
            if perform(block, fed[block.first]):
                targets = [to for to, skip in block.edges if outputs[block.last] % 3 != skip]
            else:
                targets = [block.route]
            for target in targets:
                fed.setdefault(target.first, set()).add(block.last)

    def perform(block, sources):
        for round in range(block.rounds if block.body else 0):
            sequence(block.body, {block.first: sources | ({block.last} if round else set())})
        if block.body:
            return True
        name = block.first
        given = {source: {"output": outputs[source]} for source in sources | {name} & outputs.keys()}
        runs[name] += 1
        try:
            outputs[name] = work(name, given)
        except ValueError:
            outputs[name] = None
        return outputs[name] is not None

    sequence(blocks, {name: set() for name in _starts(blocks)})
    return outputs, runs
