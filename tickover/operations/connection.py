"""Finding the store, and starting the embedded one if there is no other."""

from tickover.config.settings import check_namespace, locate, store_url, variable
from tickover_store.redis.connection import redact
from tickover_store.redis.store import Store


def connect(url: str | None = None, namespace: str | None = None) -> Store:
    """The store that the arguments or else the settings name. Without a URL, the embedded one is started."""
    if url and namespace:
        return Store(url, check_namespace(namespace, "The namespace"), variable("BROKER_URL"))
    settings = locate()
    name = check_namespace(namespace, "The namespace") if namespace else settings.namespace
    return Store(url or store_url(settings), name, settings.broker_url)


def address(store: Store) -> str:
    """The store's URL without its password."""
    return redact(store.url)
