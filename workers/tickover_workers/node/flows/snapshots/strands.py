"""Where a run that Strands saved had got to."""

from collections.abc import Collection
from contextlib import suppress

from tickover_schedules.definitions.fields import quoted, suggest
from tickover_schedules.definitions.flows import Graph, Swarm
from tickover_store.common.files import parse_json
from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.task import Usage
from tickover_workers.node.flows.progress import StepResult, StrandsPosition
from tickover_workers.node.flows.snapshots.envelope import (
    Content,
    NodeOutput,
    NodeResult,
    SnapshotState,
    SwarmContext,
)


def task_text(state: SnapshotState) -> str:
    if isinstance(state.current_task, str):
        return state.current_task
    if others := {key for block in state.current_task for key in block} - {"text", "cachePoint"}:
        raise Refused(f"The snapshot's task holds {quoted(min(others))} content. Only text can be restored.")
    return "\n".join(text for block in state.current_task if isinstance(text := block.get("text"), str))


def graph_origin(graph: Graph, state: SnapshotState) -> StrandsPosition:
    again = [*state.next_nodes_to_execute, *state.interrupted_nodes, *state.failed_nodes]
    ran = [*state.execution_order, *(n for n in state.completed_nodes if n not in state.execution_order)]
    _check_names([*ran, *again], graph.nodes, "node")
    results = _results(state, ran, again)
    for name, result in results.items():
        if graph.nodes[name].output_schema is not None:
            with suppress(Invalid):
                results[name] = result.model_copy(update={"output": parse_json(str(result.output), name)})
    history = tuple(node for node in ran if node in results)
    return StrandsPosition(
        history=history, results=results, next=tuple(again), finished=state.status == "completed"
    )


def swarm_origin(swarm: Swarm, state: SnapshotState) -> StrandsPosition:
    context = state.context or SwarmContext()
    failed = [name for name, node in state.node_results.items() if node.status != "completed"]
    again = [*state.next_nodes_to_execute, *failed, *filter(None, [context.handoff_node])]
    _check_names([*state.node_history, *again], swarm.agents, "agent")
    if state.status == "failed" and state.node_history and not again:
        raise Refused(
            "The snapshot is of a failed swarm, and does not say which agent was next. Run it anew."
        )
    results = _results(state, state.node_history, again)
    return StrandsPosition(
        history=tuple(state.node_history),
        results=dict.fromkeys(state.node_history, StepResult()) | results,
        next=tuple(again[:1]),
        finished=state.status == "completed" or (bool(state.node_history) and not again),
        shared=context.shared_context or {},
        message=context.handoff_message,
    )


def _check_names(names: list[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise Refused(
                f"The snapshot has the {what} {quoted(name)}, and the flow has not. {suggest(name, known)}"
            )


def _results(state: SnapshotState, ran: list[str], again: list[str]) -> dict[str, StepResult]:
    done = {name: node for name, node in state.node_results.items() if node.status == "completed"}
    for name in ran:
        if name not in done and name not in again:
            raise Invalid(
                f"The snapshot is damaged: {name!r} has finished, but node_results lacks its result."
            )
    return {name: _result(done[name]) for name in ran if name in done}


def _result(node: NodeResult) -> StepResult:
    usage = Usage(input_tokens=node.accumulated_usage.input, output_tokens=node.accumulated_usage.output)
    return StepResult(output=_text(node.result), usage=usage, seconds=node.execution_time / 1000)


def _text(said: NodeOutput) -> str:
    if not isinstance(said.message, Content):
        return "\n".join(f"{name}: {_text(node.result)}" for name, node in said.results.items())
    return "\n".join(block.text for block in said.message.content if block.text)
