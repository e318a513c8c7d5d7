"""Finding the store, and starting the embedded one if there is no other."""

from tickover.config.settings import DATA, Settings, check_namespace, locate, no_file, variable
from tickover_store.redis.connection import redact
from tickover_store.redis.embedded import hold
from tickover_store.redis.store import Store


def connect(url: str | None = None, namespace: str | None = None) -> Store:
    """The store that the arguments or else the settings name. Without a URL, the embedded one is started."""

    if url and namespace:
        return Store(url, check_namespace(namespace, "The namespace"), variable("BROKER_URL"))
    settings = locate()
    name = check_namespace(namespace, "The namespace") if namespace else settings.namespace
    return Store(url or store_url(settings), name, settings.broker_url)


def store_url(settings: Settings) -> str:
    """The store's address. The embedded server is kept running from now until this process ends."""
    if settings.redis_url:
        return settings.redis_url
    if not settings.file.exists() and not (settings.folder / DATA).is_dir():
        raise no_file(settings.file, "TICKOVER_CONFIG or TICKOVER_REDIS_URL")

    return hold(settings.folder / DATA)


def address(store: Store) -> str:
    """The store's URL without its password."""
    return redact(store.url)
