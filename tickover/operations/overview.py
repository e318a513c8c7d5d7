"""The reads that a live view is built from. Each row says how many events it accounts for."""

from tickover_store.admin.overview import BATCH, agents, head, last_deltas, newest, tail, tasks
from tickover_store.agents.registry import names as agent_names
from tickover_store.log.events import read as events_after
from tickover_store.tasks.presence import Viewer
from tickover_store.tasks.records import load as whole_tasks

__all__ = [
    "BATCH",
    "Viewer",
    "agent_names",
    "agents",
    "events_after",
    "head",
    "last_deltas",
    "newest",
    "tail",
    "tasks",
    "whole_tasks",
]
