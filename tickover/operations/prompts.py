"""What a model would be told."""

from typing import Any, NamedTuple

from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.model.task import Level
from tickover_store.redis.store import Store
from tickover_workers.llm import tokens
from tickover_workers.node.context import prompt


class FirstRequest(NamedTuple):
    """What a run's first call would send, and an estimate of its tokens."""

    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]]
    tokens: int
    tool_tokens: int
    """The part of `tokens` that the tools take."""


def first_request(
    store: Store, agent: str, level: Level | None, text: str, tools: list[dict[str, Any]]
) -> FirstRequest:
    """Of a new tick of this level or, with no level, of a task with this text. It changes nothing."""
    catalog = Catalog(store)
    about = (store, catalog.definitions(), agent, catalog.agent(agent))
    built = prompt.preview(*about, level) if level else prompt.preview_task(*about, text)
    messages = [{"role": message.role, "content": message.content} for message in built.messages]
    tool_tokens = tokens.estimate_tools(tools)
    return FirstRequest(
        messages, tools, sum(map(tokens.estimate_message, messages)) + tool_tokens, tool_tokens
    )


def preview(store: Store, agent: str, level: Level) -> prompt.PromptPreview:
    """The prompt that a new tick of this level would get now. It changes nothing."""
    catalog = Catalog(store)
    return prompt.preview(store, catalog.definitions(), agent, catalog.agent(agent), level)
