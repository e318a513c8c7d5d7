"""The planner for each kind of flow."""

from typing import assert_never

from tickover_schedules.definitions.flows import Flow, Graph, Runner, Sop, Swarm
from tickover_workers.node.flows.graph import plan_graph
from tickover_workers.node.flows.nodes import plan_map
from tickover_workers.node.flows.plans import Plan, PlanInput
from tickover_workers.node.flows.procedure import plan_procedure
from tickover_workers.node.flows.specs import FlowSpec, MapPart
from tickover_workers.node.flows.swarm import plan_swarm


def plan(flow: Flow, inputs: PlanInput) -> Plan:
    part = inputs.spec.part
    if isinstance(flow, Graph):
        return plan_map(flow, part, inputs) if isinstance(part, MapPart) else plan_graph(flow, inputs)
    if isinstance(flow, Swarm):
        return plan_swarm(flow, inputs)
    if isinstance(flow, Sop):
        return plan_procedure(flow, inputs)
    if isinstance(flow, Runner):
        raise TypeError("A runner has no plan.")
    assert_never(flow)


def survives(flow: Flow, node: str) -> bool:
    """Whether the flow goes on when this node has failed."""
    return isinstance(flow, Graph) and node in flow.nodes and flow.nodes[node].on_failure is not None


def on_item_failure(flow: Flow, spec: FlowSpec) -> str:
    """What a map does when an item fails. Anything else stops."""
    if isinstance(flow, Graph) and isinstance(spec.part, MapPart):
        return flow.nodes[spec.part.node].on_item_failure
    return "stop"
