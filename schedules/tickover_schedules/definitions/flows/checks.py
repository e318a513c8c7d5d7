"""What is wrong with flows whose tables are each well formed: names, shapes and expressions."""

from collections.abc import Callable, Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import assert_never

from tickover_schedules.definitions.fields import Place, Problem, quoted, suggest
from tickover_schedules.definitions.flows import expressions
from tickover_schedules.definitions.flows.kinds import Flow, Graph, Runner, Swarm
from tickover_schedules.definitions.flows.sop import Sop
from tickover_schedules.definitions.outputs import schema_problem
from tickover_store.model.errors import TickoverError

_GIVES = {"when": ("bool", "true or false"), "each": ("list", "a list")}


def problems(flows: Mapping[str, Flow], agent_names: Collection[str]) -> Iterator[Problem]:
    for name, flow in flows.items():
        found = [
            (place, f"There is no agent {quoted(agent)}. {suggest(agent, agent_names)}")
            for place, agent in _agents(flow)
            if agent not in agent_names
        ]
        if isinstance(flow, Graph):
            found += _graph_problems(flow, flows)
        if isinstance(flow, Swarm) and len(set(flow.agents)) < len(flow.agents):
            found.append((("agents",), "An agent is listed twice. List each once."))
        for place, why in found:
            if isinstance(flow, Sop) and flow.file:
                yield ("flows", name, "file"), f"In {flow.file}, step {int(place[1]) + 1}: {why}"
            else:
                yield ("flows", name, *place), why
    try:
        TopologicalSorter({name: nested(flow) for name, flow in flows.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        yield (
            ("flows", cycle[0]),
            f"It contains itself: {' > '.join(cycle)}. Repeat steps with an edge instead.",
        )


def warnings(flows: Mapping[str, Flow], models: Mapping[str, str]) -> Iterator[Problem]:
    """What will run, but not as written. `models` gives the model name in each `[models.*]` table."""
    for name, flow in flows.items():
        if isinstance(flow, Sop):
            yield from ((("flows", name), warning) for warning in flow.missing_models(models))


def modules(flow: Flow) -> set[str]:
    """The operator's modules that the flow names."""
    return {reference.partition(":")[0] for _, reference in references(flow)}


def references(flow: Flow) -> list[tuple[Place, str]]:
    """Each "module:name" in the flow, with its place in the flow's table."""
    if isinstance(flow, Graph):
        return [(("nodes", name, "call"), node.call) for name, node in flow.nodes.items() if node.call]
    return [(("runner",), flow.runner)] if isinstance(flow, Runner) else []


def nested(flow: Flow) -> list[str]:
    return [node.flow for node in flow.nodes.values() if node.flow] if isinstance(flow, Graph) else []


def members(flow: Flow) -> list[str]:
    """The agents and flows that it hands work to."""
    return [*(agent for _, agent in _agents(flow)), *nested(flow)]


def needed_by(name: str, find: Callable[[str], Flow]) -> dict[str, Flow]:
    """A flow and all that it contains."""
    needed, queue = dict[str, Flow](), [name]
    while queue:
        if (current := queue.pop()) not in needed:
            needed[current] = find(current)
            queue += nested(needed[current])
    return needed


def _agents(flow: Flow) -> Iterator[tuple[Place, str]]:
    if isinstance(flow, Graph):
        yield from ((("nodes", name, "agent"), node.agent) for name, node in flow.nodes.items() if node.agent)
    elif isinstance(flow, Swarm):
        yield from ((("agents", index), agent) for index, agent in enumerate(flow.agents))
    elif isinstance(flow, Sop):
        for index, step in enumerate(flow.steps):
            yield ("steps", index, "executor", "agent_id"), step.executor.agent_id
            if step.verifier and (seat := step.verifier.seat):
                yield ("steps", index, "verifier", "agent", "agent_id"), seat.agent_id
    elif not isinstance(flow, Runner):
        assert_never(flow)


def _graph_problems(graph: Graph, flows: Collection[str]) -> Iterator[Problem]:
    for name, node in graph.nodes.items():
        if node.flow and node.flow not in flows:
            yield ("nodes", name, "flow"), f"There is no flow {node.flow!r}. {suggest(node.flow, flows)}"
        if node.output_schema is not None and (why := schema_problem(node.output_schema)):
            yield ("nodes", name, "output_schema"), why
    unknown = [(place, name) for place, name in _mentions(graph) if name not in graph.nodes]
    yield from ((place, _no_node(name, graph)) for place, name in unknown)
    settled: dict[str, frozenset[str]] = {}
    if not graph.entries:
        yield ("start",), "An edge leads to every node, so none comes first. Name the first in `start`."
    else:
        topology = graph.topology()
        settled = {name: topology.settled_for(name) for name in topology.order}
        for name in graph.nodes:
            if name not in settled:
                yield (
                    ("nodes", name),
                    f"Node {name!r} is unreachable from the start. Add an edge, or remove it.",
                )
    yield from _reading_problems(graph, settled)


def _mentions(graph: Graph) -> Iterator[tuple[Place, str]]:
    yield from ((("start", index), name) for index, name in enumerate(graph.start))
    if graph.output:
        yield ("output",), graph.output
    for index, edge in enumerate(graph.edges):
        yield ("edges", index, "from"), edge.source
        yield ("edges", index, "to"), edge.to
    for name, node in graph.nodes.items():
        if node.on_failure:
            yield ("nodes", name, "on_failure"), node.on_failure


def _reading_problems(graph: Graph, settled: Mapping[str, frozenset[str]]) -> Iterator[Problem]:
    """An expression must compile, and nothing may read a node whose output would depend on timing."""
    texts: list[tuple[Place, str, str | None]] = [
        (("edges", index, "when"), edge.source, edge.when) for index, edge in enumerate(graph.edges)
    ]
    reads: list[tuple[Place, str, str]] = []
    for name, node in graph.nodes.items():
        texts += [(("nodes", name, "each"), name, node.each), (("nodes", name, "input"), name, node.input)]
        reads += [(("nodes", name, "uses"), name, used) for used in node.uses]
    for place, reader, text in texts:
        if text is None:
            continue
        if why := _expression_problem(text, str(place[-1])):
            yield place, why
        else:
            reads += [(place, reader, read) for read in expressions.named_nodes(text)]
    for place, reader, read in dict.fromkeys(reads):
        if read not in graph.nodes:
            yield place, _no_node(read, graph)
        elif reader in settled and read not in settled[reader]:
            yield place, f"Node {read!r} does not run before {reader!r}. Add an edge that makes it."


def _expression_problem(text: str, key: str) -> str | None:
    try:
        gives = expressions.result_type(text)
    except expressions.BadExpression as error:
        what = "condition" if key == "when" else "expression"
        return f"The {what} {quoted(text)} is not valid CEL: {error} It can read `input` and `nodes`."
    except TickoverError as error:
        return str(error)
    if key in _GIVES and gives not in ("dyn", _GIVES[key][0]):
        return f"{quoted(text)} gives a value of type {gives}, but it must give {_GIVES[key][1]}."
    return None


def _no_node(name: str, graph: Graph) -> str:
    return f"There is no node {quoted(name)}. {suggest(name, graph.nodes)}"
