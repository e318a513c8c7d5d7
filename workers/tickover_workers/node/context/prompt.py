"""Builds a prompt: stable text, then history, then the request."""

from typing import NamedTuple
from zoneinfo import ZoneInfo

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.namespace import Definitions
from tickover_store.agents import history as stored
from tickover_store.agents.history import History
from tickover_store.model.entries import Message
from tickover_store.model.task import Level
from tickover_store.redis.store import Store
from tickover_workers.node.context import layout, sections, wording
from tickover_workers.node.context.items import ItemWriter

_LEAST_BUDGET = 20
"""Tokens: enough for the start of one signal."""
_LEAST_IN_WINDOW = 150
"""However full the model's window is already, a tick has to learn why it woke."""


class PromptPreview(NamedTuple):
    """A finished prompt, with the size of its history and the budget for that."""

    text: str
    """The history, exactly as the first user message begins."""
    tokens: int
    budget: int
    messages: list[Message]


def preview(store: Store, definitions: Definitions, name: str, agent: Agent, level: Level) -> PromptPreview:
    """What a new tick of this level would be told now. It changes nothing."""
    draft = PromptBuilder(definitions, agent, level)
    past = draft.read(store, name, None)
    return draft.write(draft.choose_signals(past) if level == "minute" else past)


class PromptBuilder:
    """A prompt whose fixed parts are known, and with them the room that is left for history."""

    def __init__(
        self,
        definitions: Definitions,
        agent: Agent,
        tick: Level | None,
        text: str = "",
        model: str | None = None,
    ) -> None:
        self.tick = tick
        self.level: Level = tick or "minute"
        self.settings = agent.level(self.level)
        self.zone = ZoneInfo(agent.timezone)
        tools = agent.tools if self.settings.tools is None else self.settings.tools
        self.system = wording.system(agent.instructions, tick, tools)
        self.request = (self.settings.prompt or wording.ASKS[tick]) if tick else text
        self.budget = max(self.settings.context, _LEAST_BUDGET)
        asked = definitions.models.get(model or self.settings.model or agent.model)
        if asked and asked.context_window:
            free = asked.context_window - (asked.max_tokens or 0) - layout.tokens(self.system + self.request)
            # The other half is for the tools' descriptions and the turns to come.
            self.budget = min(self.budget, max(free // 2, _LEAST_IN_WINDOW if tick else 0))
        self.room = self.budget * layout.BYTES_PER_TOKEN

    def read(self, store: Store, name: str, task: str | None) -> History:
        return stored.read(
            store, name, self.level, sections.WANTS[self.level], self.room, task=task, tick=True
        )

    def choose_signals(self, past: History) -> History:
        count = sections.signals_that_fit(past.signals, ItemWriter(past.now, self.zone), self.room)
        return past.model_copy(update={"signals": past.signals[:count], "unread": past.unread - count})

    def write(self, past: History) -> PromptPreview:
        write = ItemWriter(past.now, self.zone)
        text = sections.text(self.level, past, write, self.room)
        background = f"{text}\n\n{write.clock()}".lstrip()
        request = self.request
        if self.tick == "minute" and not past.signals and not self.settings.prompt:
            request = wording.ASK_WITHOUT_SIGNALS
        # A task's text is a message of its own, so that nothing in the history can pass for a part of it.
        said = [f"{background}\n\n{request}"] if self.tick else [background, request]
        messages = [Message(role="system", content=self.system)]
        messages += [Message(role="user", content=content) for content in said]
        return PromptPreview(text, layout.tokens(text), self.budget, messages)
