"""A graph's node as a child task, and the plan of a map over a list."""

from contextlib import suppress
from dataclasses import replace
from typing import cast

from pydantic import JsonValue

from tickover_schedules.definitions.flows import Graph
from tickover_schedules.definitions.flows.expressions import BadExpression
from tickover_store.common.files import parse_json
from tickover_store.model.errors import Invalid
from tickover_store.model.text import as_text
from tickover_workers.node.flows import prompts
from tickover_workers.node.flows.plans import Plan, PlanInput, Step
from tickover_workers.node.flows.sharing import shared
from tickover_workers.node.flows.specs import FlowSpec, FunctionPart, MapPart, QuestionPart
from tickover_workers.protocol.steps import StepOptions

Nodes = dict[str, dict[str, JsonValue]]

MAP_ITEMS = 10_000


def node_step(graph: Graph, spec: FlowSpec, node: str, input: JsonValue, nodes: Nodes) -> Step:
    worded = [("Input", input), *prompts.outputs(nodes)]
    return _with_input(_bare_step(graph, spec, node, nodes), graph, input, worded)


def map_step(spec: FlowSpec, node: str, items: JsonValue, input: JsonValue, nodes: Nodes) -> Step:
    listed = _as_list(items)
    # Every item would otherwise carry the whole list, and a map's cost would grow with its square.
    others = {name: _without(seen, items) for name, seen in nodes.items() if seen["output"] != items}
    part = MapPart(node=node, flow_input=None if input == items else _without(input, items))
    own = FlowSpec(flow=spec.flow, flows=spec.needed_by(spec.flow), part=part, nodes=cast(Nodes, others))
    return Step(node, node, spec.flow, listed, own)


def plan_map(graph: Graph, part: MapPart, inputs: PlanInput) -> Plan:
    plan, spec, items = Plan(), inputs.spec, _as_list(inputs.input)
    nodes = {
        name: seen | {"output": shared(seen["output"], len(items), inputs.task, name)}
        for name, seen in spec.nodes.items()
    }
    bare = _bare_step(graph, spec, part.node, nodes)
    given = [("Input", shared(part.flow_input, len(items), inputs.task))] if part.flow_input else []
    common = [*given, *prompts.outputs(nodes)]
    for index, item in enumerate(items):
        name = f"{part.node}[{index}]"
        if plan.take(inputs.progress, name, name) is None:
            step = _with_input(bare, graph, item, [*common, ("Item", item)])
            plan.pending.append(replace(step, name=name, node=name))
    plan.output = {"output": [done.result.output for done in plan.finished]}
    results = enumerate(done.result for done in plan.finished)
    if failures := [{"index": index, **each.error.model_dump()} for index, each in results if each.error]:
        plan.output["failures"] = cast(JsonValue, failures)
    return plan


def _bare_step(graph: Graph, spec: FlowSpec, name: str, nodes: Nodes) -> Step:
    node = graph.nodes[name]
    if node.agent:
        options = StepOptions(output_schema=node.output_schema, timeout=node.timeout)
        return Step(name, name, node.agent, None, options, node.max_attempts)
    attempts = node.max_attempts or 1
    own = FlowSpec(flow=node.flow or spec.flow, nodes=nodes, timeout=node.timeout, retry=attempts > 1)
    detail: dict[str, object]
    if node.flow:
        detail = {"flows": spec.needed_by(node.flow)}
    elif node.call:
        detail = {"part": FunctionPart(reference=node.call, env=graph.env, memory_limit=graph.memory_limit)}
    else:
        detail = {"part": QuestionPart(text=node.ask or ""), "nodes": {}}
    return Step(name, name, own.flow, None, own.model_copy(update=detail), attempts)


def _with_input(step: Step, graph: Graph, input: JsonValue, worded: list[prompts.Part]) -> Step:
    """Code gets the input as it is. Agents and people get it in words, with the rest."""
    node = graph.nodes[step.node]
    if node.call or node.flow:
        return replace(step, input=input)
    lead = node.ask or node.prompt
    if not lead and len(worded) == 1:
        return replace(step, input=as_text(input) or prompts.compose("", worded))
    return replace(step, input=prompts.compose(lead, worded))


def _as_list(value: JsonValue) -> list[JsonValue]:
    """An agent without a schema answers in text, so a list may come as JSON, fenced or not."""
    if isinstance(value, str):
        with suppress(Invalid):
            value = parse_json(value.strip().strip("`").removeprefix("json"), "It")
    if not isinstance(value, list):
        raise BadExpression(f"It must give a list, but gave {as_text(value)[:80]!r}.")
    if len(value) > MAP_ITEMS:
        raise BadExpression(f"It gave {len(value):,} items; the limit is {MAP_ITEMS:,}. Map over batches.")
    return value


def _without(value: JsonValue, items: JsonValue) -> JsonValue:
    if not isinstance(value, dict) or not items:
        return value
    return {key: _without(inner, items) for key, inner in value.items() if inner != items}
