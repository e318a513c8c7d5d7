"""What the worker hands to a task's process, and what comes back."""

import hashlib

from pydantic import Field, field_serializer

from tickover_schedules.definitions.agents import Agent
from tickover_store.model.entries import Entry, TaskMessage
from tickover_store.model.outcomes import Outcome
from tickover_store.model.task import Task, Value
from tickover_workers.agent.brief import Brief
from tickover_workers.models.endpoint import Endpoint
from tickover_workers.tools.masks import unguessable


class Order(Value):
    task: Task
    agent: Agent
    brief: Brief
    folder: str
    sources: tuple[str, ...]
    """The `tools` of this level or step."""
    endpoints: tuple[Endpoint, ...]
    """The model, then its fallbacks."""
    secrets: dict[str, str] = Field(default_factory=dict, repr=False)
    journal: tuple[Entry, ...] = ()
    inbox: tuple[TaskMessage, ...] = ()
    turns: int = 0
    """Model replies since the task was submitted or last requeued."""
    round: int = 0
    """How often the task was started afresh."""

    @field_serializer("agent")
    def _without_defaults(self, agent: Agent) -> dict[str, object]:
        """Each value that the process validates costs it pages that it must copy."""
        return agent.model_dump(mode="json", exclude_defaults=True)

    def key(self, name: str) -> str:
        """An idempotency key: the same in every attempt, but new when the task starts afresh."""
        return hashlib.sha256(f"{self.task.id} {self.round} {name}".encode()).hexdigest()[:32]

    @property
    def hidden(self) -> dict[str, str]:
        """Everything to mask: the granted secrets and the models' keys."""
        return self.secrets | unguessable(
            {name: key for end in self.endpoints for name, key in end.secrets.items()}
        )


class Result(Value):
    outcome: Outcome
    entries: tuple[Entry, ...] = ()
    """Not yet journalled: they are written together with the outcome."""


class Leave(Value):
    """The answer to a request for one model call."""

    refusal: Outcome | None = None
    messages: tuple[TaskMessage, ...] = ()
    """Mail that the process has not seen."""
