"""Plan a graph.

A node is due once an edge to it has been taken, and starts when nothing that could still lead to it is
due or running. So a join runs once, after every branch that was taken. An edge that closes a loop takes
effect when the rest of that loop is quiet, and what follows a loop waits for its last round.
"""

from collections import Counter, defaultdict
from dataclasses import replace

from pydantic import JsonValue

from tickover_schedules.definitions.flows import Edge, Graph, expressions, paths
from tickover_schedules.definitions.flows.expressions import BadExpression
from tickover_workers.node.flows.nodes import Nodes, map_step, node_step
from tickover_workers.node.flows.plans import FinishedStep, FlowFailure, Plan, PlanInput, Step, numbered
from tickover_workers.node.flows.progress import StepResult, StrandsPosition


class _GraphHalted(Exception):
    """Carries a `FlowFailure` out of the walk."""


def plan_graph(graph: Graph, inputs: PlanInput) -> Plan:
    walk = _GraphWalk(graph, inputs)
    try:
        walk.run()
    except _GraphHalted as halted:
        return Plan(walk.plan.finished, failure=halted.args[0])
    return walk.plan


class _GraphWalk:
    """One pass over a graph from its entries, as far as its known results go."""

    def __init__(self, graph: Graph, inputs: PlanInput) -> None:
        self.graph, self.inputs, self.topology = graph, inputs, graph.topology()
        self.plan = Plan()
        self.rank = {node: position for position, node in enumerate(self.topology.order)}
        self.entries = frozenset(graph.entries)
        self.edges: dict[str, list[Edge]] = defaultdict(list)
        for edge in graph.edges:
            self.edges[edge.source].append(edge)
        self.due: set[str] = set()
        self.looping: set[str] = set()  # heads of loops that are to go round again
        self.running: set[str] = set()
        self.steps = 0
        self.runs = Counter[str]()
        self.latest: dict[str, StepResult] = {}
        self.ends: set[str] = set()  # nodes whose latest run led nowhere
        self.arrivals: dict[str, set[str]] = defaultdict(set)  # who has led to a node since it last started
        self.lasting: dict[str, set[str]] = defaultdict(set)  # who led to it from outside its loop

    def run(self) -> None:
        if origin := self.inputs.progress.origin:
            self._adopt(origin)
        else:
            self.due.update(self.entries)
        while ready := sorted(filter(self._may_start, self.due | self.looping), key=self.rank.__getitem__):
            for node in ready:
                self._start(node)
        ran = [node for node in self.topology.order if node in self.latest]
        self.plan.output = {"output": self._output(), "nodes": {n: self.latest[n].shown() for n in ran}}

    def _may_start(self, node: str) -> bool:
        loops = self.topology.loops
        if node in self.looping:
            return loops[node].isdisjoint(self.due | self.running | (self.looping - {node}))
        before = self.topology.waits_for[node]
        return (
            before.isdisjoint(self.due)
            and before.isdisjoint(self.running)
            and all(node in loops[head] for head in before & self.looping)
        )

    def _start(self, node: str) -> None:
        limit = self.inputs.progress.allowance("max_steps", self.graph.step_limit)
        if self.steps >= limit:
            why = f"It took {limit} steps and {node!r} is still to run. Mend the loop, or raise max_steps."
            raise _GraphHalted(FlowFailure("max_steps", why, node, limit="max_steps"))
        self.due.discard(node)
        self.looping.discard(node)
        self.steps += 1
        name, sources = numbered(node, self.runs[node] + 1), self._predecessors(node)
        if result := self.plan.take(self.inputs.progress, name, node):
            self.runs[node] += 1
            self.latest[node] = result
            for to in self._leads_to(node):
                self._arrive(node, to)
        else:
            self.running.add(node)
            self.plan.pending.append(replace(self._step(node, sources), name=name))

    def _predecessors(self, node: str) -> set[str]:
        """Those that led here in this round, and those that led into the loop before its first."""
        fresh = self.arrivals.pop(node, set())
        around = [loop for loop in self.topology.loops.values() if node in loop]
        self.lasting[node] = fresh - min(around, key=len, default=frozenset[str]()) or self.lasting[node]
        return fresh | self.lasting[node]

    def _leads_to(self, node: str) -> list[str]:
        route = self.graph.nodes[node].on_failure
        if self.latest[node].error:
            targets = [route] if route else []
        else:
            targets = [edge.to for edge in self.edges[node] if self._holds(edge)]
        (self.ends.discard if targets else self.ends.add)(node)
        return targets

    def _arrive(self, source: str, to: str) -> None:
        self.arrivals[to].add(source)
        (self.looping if self.topology.closes_loop(source, to) else self.due).add(to)

    def _holds(self, edge: Edge) -> bool:
        if edge.when is None:
            return True
        try:
            value = self._evaluate(edge.when, edge.source)
            if not isinstance(value, bool):
                raise BadExpression(f"It must give true or false, but gave {str(value)[:80]!r}.")
        except BadExpression as error:
            why = (
                f"The condition from {edge.source!r} to {edge.to!r}, {edge.when!r}, failed: {error} "
                "Guard what may be absent with has()."
            )
            raise _GraphHalted(FlowFailure("bad_condition", why, edge.source)) from None
        return value

    def _evaluate(self, expression: str, node: str) -> JsonValue:
        read = [path[1:2] for path in paths.reach(expression) if path[0] == "nodes"]
        names = self.topology.settled_for(node) if () in read else {name for (name,) in read}
        nodes: dict[str, JsonValue] = {
            name: self.latest[name].shown() | {"runs": self.runs[name]}
            for name in sorted(names)
            if name in self.latest
        }
        return expressions.evaluate(expression, self.inputs.input, nodes)

    def _step(self, name: str, sources: set[str]) -> Step:
        node, spec = self.graph.nodes[name], self.inputs.spec
        nodes: Nodes = dict(spec.nodes) if name in self.entries else {}
        for source in sorted({*sources, *node.uses, name} & self.latest.keys(), key=self.rank.__getitem__):
            nodes[source] = self.latest[source].shown()
        expression = node.input
        try:
            input = self._evaluate(expression, name) if expression else self.inputs.input
            if expression := node.each:
                return map_step(spec, name, self._evaluate(expression, name), input, nodes)
        except BadExpression as error:
            raise _GraphHalted(
                FlowFailure("bad_expression", f"In {name!r}, {expression!r} failed: {error}", name)
            ) from None
        return node_step(self.graph, spec, name, input, nodes)

    def _output(self) -> JsonValue:
        # A branch that stopped short of a join, or the last node of a loop, is no end if the run went on.
        last = self.ends.difference(*(self.topology.waits_for[node] for node in self.ends))
        ends = [self.graph.output] if self.graph.output else sorted(last, key=self.rank.__getitem__)
        ends = ends or [done.node for done in self.plan.finished[-1:]]
        outputs = {node: self.latest[node].output if node in self.latest else None for node in ends}
        return outputs[ends[0]] if len(ends) == 1 else outputs

    def _adopt(self, origin: StrandsPosition) -> None:
        """Go on from a Strands run. Its list of next nodes omits waiting joins and further rounds of a loop,
        so each edge is asked again whether it was taken since its target last ran."""
        for node in origin.history:
            self.runs[node] += 1
            self.latest[node] = origin.results[node]
            self.plan.finished.append(
                FinishedStep(numbered(node, self.runs[node]), node, origin.results[node])
            )
        if origin.finished:
            self.ends.update(origin.history)
            return
        self.steps = len(origin.history)
        last = {node: position for position, node in enumerate(origin.history)}
        for node in last:
            for to in self._leads_to(node):
                looped = any({node, to} <= loop for loop in self.topology.loops.values())
                if to not in last or (looped and last[to] <= last[node]):
                    self._arrive(node, to)
                elif not looped:
                    self.lasting[to].add(node)
        self.due.update(origin.next, self.entries - last.keys())
        self.looping -= self.due
