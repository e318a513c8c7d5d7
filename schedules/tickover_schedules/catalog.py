"""The definitions in the store, as a running role reads them."""

import json
from functools import lru_cache

from tickover_schedules.definitions import Agent, Definitions
from tickover_store.agents import registry
from tickover_store.model.agent import Origin
from tickover_store.model.errors import NotFound
from tickover_store.redis.store import Store


class Edition:
    """The definitions as one `apply` left them."""

    def __init__(self, version: str, definitions: Definitions) -> None:
        self.version = version
        self.definitions = definitions
        self.agent = lru_cache(maxsize=1024)(self._agent)

    def _agent(self, name: str, origin: Origin) -> Agent:
        defined = self.definitions.agents.get(origin.template or name)
        if defined is None:
            raise NotFound(
                f"The agent {name} is not defined. Add it to tickover.toml and run `tickover apply`."
            )
        return defined.fill(json.loads(origin.variables or "{}"))


class Catalog:
    """Parses the definitions again only when they have been applied again. Safe to share between threads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._edition: Edition | None = None

    def edition(self, version: str | None = None) -> Edition:
        """The current one. Passing the version that a script reported saves asking for it."""
        version = version or registry.version(self._store)
        edition = self._edition
        while edition is None or edition.version != version:
            edition = self._edition = read(self._store)
            version = edition.version if edition else registry.version(self._store)
        return edition

    def definitions(self, version: str | None = None) -> Definitions:
        return self.edition(version).definitions

    def agent(self, name: str) -> Agent:
        """With its variables filled in, if it was made from a template."""
        origin = registry.require(self._store, name)
        return self.edition().agent(name, origin)


def read(store: Store) -> Edition | None:
    stored = registry.stored(store)
    return stored and Edition(stored.version, Definitions.model_validate_json(stored.definitions))
