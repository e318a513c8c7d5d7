"""An agent's sandbox limits."""

from tickover_schedules.definitions.agents import Agent
from tickover_workers.process.sandbox.policy import Limits


def limits_of(agent: Agent) -> Limits:
    """Below the attempt's own, so that a runaway program costs one call and not the attempt."""
    asked = agent.sandbox_limits
    memory = min(asked.memory, agent.memory_limit // 2) if agent.memory_limit else asked.memory
    return Limits(min(asked.time, agent.timeout / 2), memory, asked.processes, asked.output)
