"""What a model would be told."""

from tickover_schedules.scheduler.catalog import Catalog
from tickover_store.model.task import Level
from tickover_store.redis.store import Store
from tickover_workers.node.context import prompt


def preview(store: Store, agent: str, level: Level) -> prompt.PromptPreview:
    """The prompt that a new tick of this level would get now. It changes nothing."""
    catalog = Catalog(store)
    return prompt.preview(store, catalog.definitions(), agent, catalog.agent(agent), level)
