"""Write down a run, finished or not, without disturbing it."""

from collections.abc import Sequence

from pydantic import JsonValue

from tickover_schedules.definitions.flows import Flow, Runner, Swarm
from tickover_store.model.errors import Refused
from tickover_store.model.task import Task
from tickover_store.model.text import as_text
from tickover_store.model.times import to_time
from tickover_store.redis.store import Store
from tickover_store.tasks import journal, records
from tickover_workers.node.flows import planning
from tickover_workers.node.flows.notes import FlowNotes, result_of
from tickover_workers.node.flows.plans import Plan, PlanInput
from tickover_workers.node.flows.progress import Progress, StepResult, step_output
from tickover_workers.node.flows.snapshots.envelope import SCHEMA_VERSION, SCOPE, ExactRecord
from tickover_workers.node.flows.specs import FlowSpec

_STATUS = {"done": "completed", "failed": "failed"}


def take(store: Store, task_id: str, app_data: JsonValue = None) -> dict[str, JsonValue]:
    """Without `app_data`, a run that was restored keeps that of its snapshot."""
    task = records.get(store, task_id)
    spec = FlowSpec.model_validate(records.spec(store, task.id)) if task.kind == "flow" else None
    if spec is None or spec.part:
        hint = f"Its parent is {task.parent}." if task.parent else "`tickover tasks --kind flow` lists flows."
        raise Refused(f"Task {task.id} is not a run of a flow, so it has no snapshot. {hint}")
    flow = spec.definition()
    if isinstance(flow, Runner):
        raise Refused(f"{spec.flow} is a runner, which keeps its state in its process and has no snapshot.")
    record = ExactRecord(input=task.input, nodes=spec.nodes, progress=_progress(store, task, spec))
    plan = planning.plan(flow, PlanInput("", spec, task.input, record.progress))
    now = to_time(store.now())
    elapsed = (task.finished or now) - (task.started or task.finished or now)
    state: dict[str, JsonValue] = {
        "type": flow.kind,
        "id": spec.flow,
        "status": _STATUS.get(task.state, "executing"),
        "current_task": as_text(task.input),
        **_position(flow, plan),
        **_totals([done.result for done in plan.finished]),
        "execution_time": round(elapsed.total_seconds() * 1000),
        "_internal_state": {"interrupt_state": {"interrupts": {}, "context": {}, "activated": False}},
        "tickover": record.model_dump(mode="json"),
    }
    return {
        "scope": SCOPE,
        "schema_version": SCHEMA_VERSION,
        "created_at": now.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "data": {"orchestrator_id": spec.flow, "state": state},
        "app_data": spec.app_data if app_data is None else app_data,
    }


def _progress(store: Store, task: Task, spec: FlowSpec) -> Progress:
    """The journal, the steps that have ended since the flow last looked, and the inside of the rest."""
    flow_notes = FlowNotes.read(journal.read(store, task.id), spec.saved)
    flow_notes.renew()
    inside = dict(flow_notes.saved.inside)
    for name, child in records.steps(store, task.id, list(flow_notes.open)).items():
        if child.state == "done":
            flow_notes.results[name] = result_of(child)
        elif child.kind == "flow":
            own = FlowSpec.model_validate(records.spec(store, child.id))
            if own.flows and not isinstance(own.definition(), Runner):
                inside[name] = _progress(store, child, own)
    unfinished = {name: progress for name, progress in inside.items() if name not in flow_notes.results}
    return flow_notes.progress().model_copy(update={"inside": unfinished})


def _position(flow: Flow, plan: Plan) -> dict[str, JsonValue]:
    order: list[JsonValue] = [done.node for done in plan.finished]
    latest = {done.node: done.result for done in plan.finished}
    position: dict[str, JsonValue] = {
        "next_nodes_to_execute": [step.node for step in plan.pending],
        "node_results": {node: _node_result(flow, result) for node, result in latest.items()},
    }
    if isinstance(flow, Swarm):
        return position | {"node_history": order, "context": plan.context}
    return position | {
        "completed_nodes": [node for node, result in latest.items() if not result.error],
        "failed_nodes": [node for node, result in latest.items() if result.error],
        "interrupted_nodes": [],
        "execution_order": order,
        "execution_count": len(order),
    }


def _node_result(flow: Flow, result: StepResult) -> JsonValue:
    text = step_output(result.output).text if isinstance(flow, Swarm) else as_text(result.output)
    message: JsonValue = {"role": "assistant", "content": [{"text": text}]}
    said: JsonValue = {"type": "agent_result", "message": message, "stop_reason": "end_turn"}
    return {
        "result": {"type": "exception", "message": result.error.message} if result.error else said,
        "status": "failed" if result.error else "completed",
        **_totals([result]),
        "execution_time": round(result.seconds * 1000),
        "execution_count": 1,
        "interrupts": [],
    }


def _totals(results: Sequence[StepResult]) -> dict[str, JsonValue]:
    read = sum(result.usage.input_tokens for result in results)
    written = sum(result.usage.output_tokens for result in results)
    return {
        "accumulated_usage": {"inputTokens": read, "outputTokens": written, "totalTokens": read + written},
        "accumulated_metrics": {"latencyMs": round(sum(result.seconds for result in results) * 1000)},
    }
