"""The loops of a graph, and from them which nodes must wait for which.

A loop is a set of nodes that can all reach each other, and its head is the one that a run enters first.
Leaving out the edges back to its head uncovers the loops nested in it. Two nodes are ordered within the
smallest loop that holds both, so the order is the same however long each step takes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
class Topology:
    """The shape of a graph: the order of its nodes, its joins and its loops."""

    order: tuple[str, ...]
    """The nodes that can be reached, each after all that it waits for."""
    waits_for: Mapping[str, frozenset[str]]
    """A node does not start while one of these is running or is due to run."""
    loops: Mapping[str, frozenset[str]]
    """The nodes of each loop, by its head."""

    def closes_loop(self, source: str, to: str) -> bool:
        return source in self.loops.get(to, ())

    def settled_for(self, node: str) -> frozenset[str]:
        """The nodes that may have run before this one and never run beside it."""
        around = {member for loop in self.loops.values() if node in loop for member in loop}
        return self.waits_for[node] | {other for other in around if node in self.waits_for[other]} | {node}


@lru_cache(maxsize=256)
def topology(entries: tuple[str, ...], links: tuple[tuple[str, str], ...]) -> Topology:
    successors: dict[str, list[str]] = {}
    for source, to in links:
        successors.setdefault(source, []).append(to)
    found, _ = _walk(entries, successors, set())
    rank = {node: position for position, node in enumerate(found)}
    waits_for: dict[str, frozenset[str]] = {}
    loops: dict[str, frozenset[str]] = {}

    regions: list[tuple[list[str], str | None, frozenset[str]]] = [(found, None, frozenset())]
    while regions:
        nodes, head, outside = regions.pop()
        targets = set(nodes) - {head}
        inner = {node: [to for to in successors.get(node, ()) if to in targets] for node in nodes}
        upstream = dict.fromkeys(nodes, outside)
        for component in _components(nodes, inner):
            members = frozenset(component)
            before = frozenset().union(*(upstream[node] for node in component))
            first = min(component, key=rank.__getitem__)
            if len(component) > 1 or first in inner[first]:
                loops[first] = members
                regions.append((component, first, before))
            else:
                waits_for[first] = before
            for to in {to for node in component for to in inner[node]} - members:
                upstream[to] = upstream[to] | before | members

    order = sorted(found, key=lambda node: (len(waits_for[node]), rank[node]))
    return Topology(tuple(order), waits_for, loops)


def _components(nodes: Sequence[str], successors: Mapping[str, Sequence[str]]) -> Iterable[list[str]]:
    """Strongly connected components, upstream ones first (Kosaraju)."""
    predecessors: dict[str, list[str]] = {node: [] for node in nodes}
    for node in nodes:
        for to in successors[node]:
            predecessors[to].append(node)
    _, finished = _walk(nodes, successors, set())
    seen: set[str] = set()
    for node in reversed(finished):
        if node not in seen:
            yield _walk([node], predecessors, seen)[0]


def _walk(
    roots: Sequence[str], successors: Mapping[str, Sequence[str]], seen: set[str]
) -> tuple[list[str], list[str]]:
    """Depth first, without recursion: the nodes in the order that they are entered, and are left."""
    entered, left = [], []
    stack = [("", iter(roots))]
    while stack:
        node = next((node for node in stack[-1][1] if node not in seen), None)
        if node is None:
            left.append(stack.pop()[0])
        else:
            seen.add(node)
            entered.append(node)
            stack.append((node, iter(successors.get(node, ()))))
    return entered, left[:-1]
