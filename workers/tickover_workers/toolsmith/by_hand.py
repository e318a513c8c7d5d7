"""An agent's tools outside any task, for an operator at the command line.

They run in a process like a task's, so a tool gets the same variables and folder as it would there.
"""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.agents import tool_calls, toolsmith
from tickover_store.model.errors import Refused
from tickover_store.model.tools import ToolChange, ToolEntry
from tickover_store.redis.store import Store
from tickover_workers.agent.grants import granted
from tickover_workers.isolation import ForkServer, Returned, TimedOut
from tickover_workers.sandbox.grants import bounds
from tickover_workers.tools.masks import unguessable

_LOADING_SECONDS = 60.0  # unlike a worker's, this process starts cold

Errand = Literal["rows", "details", "load", "unload", "call"]


def perform(
    store: Store, agent: str, folder: Path, warn: Callable[[str], None], errand: Errand, /, **arguments: Any
) -> Any:
    """The result of the function of that name in `errands`. Raises Refused if it fails."""
    catalog = Catalog(store)
    settings, definitions = catalog.agent(agent), catalog.definitions()
    services: dict[str, Callable[..., object]] = {
        "loop.definitions": lambda: definitions,
        "sandbox.bounds": lambda: bounds(store, definitions, folder),
        "toolsmith.entries": lambda: toolsmith.entries(store, agent),
        "toolsmith.read": lambda name: toolsmith.read(store, agent, name),
        "toolsmith.versions": lambda entry: toolsmith.versions(store, agent, ToolEntry(**entry)),
        "toolsmith.save": lambda changes, key: toolsmith.save(
            store, agent, [ToolChange(**change) for change in changes], key
        ),
        "toolsmith.note": lambda call, message: None,  # calls by hand are not measured
        "toolsmith.calls": lambda name: tool_calls.calls(store, agent, name),
        "toolsmith.totals": lambda name: tool_calls.totals(store, agent, name),
        "toolsmith.faults": lambda: tool_calls.errors(store, agent),
        "operator.warn": warn,
    }

    def serve(name: str, given: dict[str, Any]) -> Any:
        if name not in services:
            raise Refused(
                "This tool works only within a task. Ask the agent to call it, with `tickover task`."
            )
        return to_jsonable_python(services[name](**given))

    secrets = granted(settings.env)
    keys = unguessable(granted(filter(None, (model.api_key_env for model in definitions.models.values()))))
    payload = {"name": agent, "agent": settings, "folder": str(folder), "secrets": secrets, "keys": keys}
    with closing(ForkServer(folder)) as server:
        ending = server.run(
            f"{__package__}.errands:main",
            {**payload, "errand": errand, "arguments": arguments},
            env=secrets,
            secrets=keys.values(),
            timeout=settings.timeout + _LOADING_SECONDS,
            serve=serve,
        )
    if isinstance(ending, Returned):
        return ending.value
    if isinstance(ending, TimedOut):
        raise Refused(f"It was stopped, because it ran for longer than agents.{agent}.timeout.")
    raise Refused(getattr(ending, "message", "It ran out of memory."))
