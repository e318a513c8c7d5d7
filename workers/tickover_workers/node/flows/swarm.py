"""Plan a swarm: one agent at a time, each of which ends the run or hands it on."""

from collections import Counter
from collections.abc import Sequence

from pydantic import JsonValue

from tickover_schedules.definitions.flows import Swarm
from tickover_store.model.task import Value
from tickover_workers.node.flows import prompts
from tickover_workers.node.flows.plans import FinishedStep, FlowFailure, Plan, PlanInput, Step, numbered
from tickover_workers.node.flows.progress import Progress, step_output
from tickover_workers.protocol.steps import OutputTool, StepOptions

Shared = dict[str, dict[str, JsonValue]]
"""What each agent has contributed, kept apart so that none overwrites another's."""


class _Handoff(Value):
    """The arguments of `handoff_to_agent`."""

    agent_name: str
    message: str
    context: dict[str, JsonValue] | None = None


def plan_swarm(swarm: Swarm, inputs: PlanInput) -> Plan:
    plan, progress, turns = Plan(), inputs.progress, Counter[str]()
    agent: str | None = swarm.agents[0]
    message: str | None = None
    shared: Shared = {}
    if origin := progress.origin:
        for earlier in origin.history:
            turns[earlier] += 1
            plan.finished.append(
                FinishedStep(numbered(earlier, turns[earlier]), earlier, origin.results[earlier])
            )
        agent = None if origin.finished else next(iter(origin.next), agent)
        message, shared = origin.message, dict(origin.shared)

    while agent is not None:
        if failure := _limit(swarm, [*(done.node for done in plan.finished), agent], progress):
            plan.failure = failure
            break
        turns[agent] += 1
        name = numbered(agent, turns[agent])
        result = plan.take(progress, name, agent)
        if result is None:
            text = _wording(inputs, plan.finished, message, shared)
            plan.pending.append(Step(name, agent, agent, text, _options(swarm, agent)))
            break
        ended = step_output(result.output)
        if ended.tool is None:
            agent, message = None, None
            continue
        handoff = _Handoff.model_validate(ended.arguments)
        if handoff.context:
            shared[agent] = shared.get(agent, {}) | handoff.context
        agent, message = handoff.agent_name, handoff.message

    plan.context = {"shared_context": dict(shared), "handoff_node": None, "handoff_message": message}
    plan.output = {"output": step_output(plan.finished[-1].result.output).text if plan.finished else ""}
    return plan


def _limit(swarm: Swarm, path: Sequence[str], progress: Progress) -> FlowFailure | None:
    """Why the last handoff on this path may not happen."""
    handoffs = len(path) - 1
    if handoffs > (most := progress.allowance("max_handoffs", swarm.max_handoffs)):
        why = f"After {most} handoffs {path[-2]} still hands over to {path[-1]}. Raise max_handoffs."
        return FlowFailure("max_handoffs", why, path[-2], limit="max_handoffs")
    size = swarm.ping_pong
    if not size or handoffs < size or len(set(path[-size - 1 :])) > 2:
        return None
    if any(f"ping_pong@{at}" in progress.renewals for at in range(handoffs - size + 1, handoffs + 1)):
        return None
    why = (
        f"Ping-pong: {path[-2]} and {path[-1]} handed over to each other {size} times in a row. "
        "Say in their instructions who finishes, or raise ping_pong."
    )
    return FlowFailure("ping_pong", why, path[-2], limit=f"ping_pong@{handoffs}")


def _wording(inputs: PlanInput, earlier: Sequence[FinishedStep], message: str | None, shared: Shared) -> str:
    parts = [("Task", inputs.input), *prompts.outputs(inputs.spec.nodes)]
    if earlier:
        parts.append(("Who has worked on it", " > ".join(done.node for done in earlier)))
    said = {done.node: step_output(done.result.output).text for done in earlier}
    parts += [(f"What {agent} said last", text) for agent, text in said.items() if text]
    parts += [(f"Context shared by {agent}", context) for agent, context in shared.items()]
    if message:
        parts.append(("Handoff message for you", message))
    return prompts.compose("", parts)


def _options(swarm: Swarm, agent: str) -> StepOptions:
    others = [other for other in swarm.agents if other != agent]
    if not others:
        return StepOptions()
    handoff = OutputTool(
        name="handoff_to_agent",
        description="Pass the task to a teammate. This ends your turn.",
        parameters={
            "type": "object",
            "properties": {
                "agent_name": {"type": "string", "enum": list(others)},
                "message": {"type": "string", "description": "What you need them to do."},
                "context": {"type": ["object", "null"], "description": "Findings for the whole team."},
            },
            "required": ["agent_name", "message"],
        },
    )
    instructions = (
        f"You work in a team with {', '.join(others)}. If one of them should go on with the task, call "
        "handoff_to_agent. An answer without a handoff is the team's final answer."
    )
    return StepOptions(instructions=instructions, endings=(handoff,))
