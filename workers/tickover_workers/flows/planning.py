"""The planner for each kind of flow."""

from tickover_schedules.definitions.flows import Flow, Graph, Sop, Swarm
from tickover_workers.flows.graph import plan_graph
from tickover_workers.flows.nodes import plan_map
from tickover_workers.flows.plans import Plan, Situation
from tickover_workers.flows.procedure import plan_procedure
from tickover_workers.flows.specs import Map
from tickover_workers.flows.swarm import plan_swarm


def plan(flow: Flow, situation: Situation) -> Plan:
    part = situation.spec.part
    if isinstance(flow, Graph):
        return plan_map(flow, part, situation) if isinstance(part, Map) else plan_graph(flow, situation)
    if isinstance(flow, Swarm):
        return plan_swarm(flow, situation)
    if isinstance(flow, Sop):
        return plan_procedure(flow, situation)
    raise TypeError("A runner has no plan.")


def survives(flow: Flow, node: str) -> bool:
    """Whether the flow goes on when this node has failed."""
    return isinstance(flow, Graph) and node in flow.nodes and flow.nodes[node].on_failure is not None
