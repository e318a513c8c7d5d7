"""What a model would be told."""

from collections.abc import Callable
from pathlib import Path

from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.model.task import Level
from tickover_store.redis.store import Store
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.node.context import prompt
from tickover_workers.node.tool_commands import ToolCommand
from tickover_workers.protocol.commands import FirstRequest, FirstRequestJob


def first_request(
    store: Store, agent: str, level: Level | None, text: str, folder: Path, warn: Callable[[str], None]
) -> FirstRequest:
    """Of a new tick of this level or, with no level, of a task with this text. It changes nothing."""
    command = ToolCommand(store, agent, folder, warn)
    definitions, settings = command.definitions, command.owner.agent
    about = (store, definitions, agent, settings)
    opening = prompt.preview(*about, level) if level else prompt.preview_task(*about, text)
    own = settings.level(level or "minute")
    name = own.model or settings.model
    model = definitions.models.get(name)
    return command.run(
        FirstRequestJob(
            owner=command.owner,
            sources=settings.tools if own.tools is None else own.tools,
            opening=tuple(opening.messages),
            output=None if level else settings.output,
            limit=model and Endpoint(name=name, model=model).prompt_tokens,
        )
    )


def preview(store: Store, agent: str, level: Level) -> prompt.PromptPreview:
    """The prompt that a new tick of this level would get now. It changes nothing."""
    catalog = Catalog(store)
    return prompt.preview(store, catalog.definitions(), agent, catalog.agent(agent), level)
