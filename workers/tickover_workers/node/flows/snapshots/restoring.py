"""Continue from a snapshot, as a new task."""

from pydantic import ValidationError

from tickover_schedules.definitions.fields import quoted, suggest
from tickover_schedules.definitions.flows import Flow, Graph, Runner, Swarm
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.scheduler.policies import flow_spec
from tickover_store.model.errors import Invalid, NotFound, Refused
from tickover_store.model.task import Task
from tickover_store.redis.store import Store
from tickover_store.tasks import lifecycle
from tickover_workers.node.flows import planning
from tickover_workers.node.flows.plans import Plan, PlanInput
from tickover_workers.node.flows.progress import Progress
from tickover_workers.node.flows.snapshots import envelope, strands
from tickover_workers.node.flows.snapshots.envelope import ExactRecord, SnapshotState
from tickover_workers.node.flows.specs import FlowSpec


def restore(store: Store, definitions: Definitions, name: str, document: object) -> Task:
    inputs, plan = resume(definitions, name, document)
    finished = plan.output if not plan.pending and not plan.failure else None
    spec = inputs.spec.model_dump(mode="json")
    return lifecycle.submit(store, name, inputs.input, spec=spec, output=finished).task


def resume(definitions: Definitions, name: str, document: object) -> tuple[PlanInput, Plan]:
    """What the new task will know and will do first, or a refusal if the snapshot does not fit the flow."""
    if name not in definitions.flows:
        raise NotFound(f"There is no flow {quoted(name)}. {suggest(name, definitions.flows)}")
    flow = definitions.flows[name]
    if isinstance(flow, Runner):
        raise Refused(f"{name} is a runner, which has no snapshots. Submit it again instead.")
    snapshot = envelope.read(document, name)
    record = _record(flow, name, snapshot.data.state)
    flows = FlowSpec.model_validate(flow_spec(definitions, name)).flows
    spec = FlowSpec(
        flow=name, flows=flows, nodes=record.nodes, saved=record.progress, app_data=snapshot.app_data
    )
    inputs = PlanInput("", spec, record.input, record.progress)
    try:
        plan = planning.plan(flow, inputs)
    except (KeyError, ValidationError):
        raise Invalid("The snapshot is damaged: a step's result is not one that this flow gives.") from None
    strays = record.progress.results.keys() - {done.name for done in plan.finished}
    if isinstance(flow, Swarm):
        strays |= {step.node for step in plan.pending} - set(flow.agents)
    if strays and not plan.failure:
        raise Refused(
            f"The snapshot has the step {quoted(min(strays))}, which {name} as it is now would not take. "
            "Restore it under the definition that it ran with."
        )
    return inputs, plan


def _record(flow: Flow, name: str, state: SnapshotState) -> ExactRecord:
    if state.type != flow.kind:
        raise Refused(f"The snapshot's type is {quoted(state.type)}, but {name} is a {flow.kind}.")
    if state.tickover:
        return state.tickover
    if isinstance(flow, Graph):
        origin = strands.graph_origin(flow, state)
    elif isinstance(flow, Swarm):
        origin = strands.swarm_origin(flow, state)
    else:
        raise Invalid("The snapshot is damaged at data.state.tickover: a procedure's must have this key.")
    return ExactRecord(input=strands.task_text(state), progress=Progress(origin=origin))
