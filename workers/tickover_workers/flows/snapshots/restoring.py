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
from tickover_workers.flows import planning
from tickover_workers.flows.plans import Plan, Situation
from tickover_workers.flows.progress import Progress
from tickover_workers.flows.snapshots import envelope, strands
from tickover_workers.flows.snapshots.envelope import Record, State
from tickover_workers.flows.specs import Spec


def restore(store: Store, definitions: Definitions, name: str, document: object) -> Task:
    situation, plan = resume(definitions, name, document)
    finished = plan.output if not plan.wanted and not plan.halt else None
    spec = situation.spec.model_dump(mode="json")
    return lifecycle.submit(store, name, situation.input, spec=spec, output=finished).task


def resume(definitions: Definitions, name: str, document: object) -> tuple[Situation, Plan]:
    """What the new task will know and will do first, or a refusal if the snapshot does not fit the flow."""
    if name not in definitions.flows:
        raise NotFound(f"There is no flow {quoted(name)}. {suggest(name, definitions.flows)}")
    flow = definitions.flows[name]
    if isinstance(flow, Runner):
        raise Refused(f"{name} is a runner, which has no snapshots. Submit it again instead.")
    snapshot = envelope.read(document, name)
    record = _record(flow, name, snapshot.data.state)
    flows = Spec.model_validate(flow_spec(definitions, name)).flows
    spec = Spec(flow=name, flows=flows, nodes=record.nodes, saved=record.progress, app_data=snapshot.app_data)
    situation = Situation("", spec, record.input, record.progress)
    try:
        plan = planning.plan(flow, situation)
    except (KeyError, ValidationError):
        raise Invalid("The snapshot is damaged: a step's result is not one that this flow gives.") from None
    strays = record.progress.results.keys() - {done.name for done in plan.finished}
    if isinstance(flow, Swarm):
        strays |= {step.node for step in plan.wanted} - set(flow.agents)
    if strays and not plan.halt:
        raise Refused(
            f"The snapshot has the step {quoted(min(strays))}, which {name} as it is now would not take. "
            "Restore it under the definition that it ran with."
        )
    return situation, plan


def _record(flow: Flow, name: str, state: State) -> Record:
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
    return Record(input=strands.task_text(state), progress=Progress(origin=origin))
