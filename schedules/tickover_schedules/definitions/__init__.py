"""What tickover.toml defines. Attributes are the file's keys; durations are seconds and sizes are bytes."""

from tickover_schedules.definitions.agents import Agent, SandboxLimits
from tickover_schedules.definitions.budgets import Budget, TaskBudget
from tickover_schedules.definitions.endpoints import McpServer, Model, Price, Sink
from tickover_schedules.definitions.levels import LevelSettings, Probe
from tickover_schedules.definitions.namespace import Clock, Definitions, StoreSettings
from tickover_schedules.definitions.tools import GROUPS

__all__ = [
    "GROUPS",
    "Agent",
    "Budget",
    "Clock",
    "Definitions",
    "LevelSettings",
    "McpServer",
    "Model",
    "Price",
    "Probe",
    "SandboxLimits",
    "Sink",
    "StoreSettings",
    "TaskBudget",
]
