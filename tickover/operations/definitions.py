"""Changing which agents and flows there are."""

from collections.abc import Mapping, Sequence

from tickover.config.loading import load
from tickover.config.settings import Settings
from tickover.operations.code_checks import check_code
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.scheduler import registration
from tickover_schedules.scheduler.registration import AppliedChanges
from tickover_store.redis.store import Store

__all__ = ["AppliedChanges", "add_agents", "apply", "read_file", "remove_agent"]


def read_file(settings: Settings, *, no_import: bool = False) -> Definitions:
    """The file's definitions, once it and the code that it names have proved sound."""
    definitions = load(settings.file, embedded=settings.redis_url is None)
    if not no_import:
        check_code(settings.file, definitions)
    return definitions


def apply(store: Store, definitions: Definitions) -> AppliedChanges:
    """Store the definitions. An agent that has left them is removed, and its unfinished tasks cancelled."""
    return registration.apply(store, definitions)


def add_agents(store: Store, names: Sequence[str], like: str, variables: Mapping[str, str]) -> list[str]:
    """Make agents that follow a template. Returns those that were not there already."""
    return registration.add(store, names, like, variables)


def remove_agent(store: Store, name: str) -> None:
    """Remove an agent made from a template. Its unfinished tasks are cancelled; its history stays."""
    registration.remove(store, name)
