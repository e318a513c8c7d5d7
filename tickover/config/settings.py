"""Where the file and the store are. Every command starts here, so it imports little."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tickover.config.env import load_env
from tickover_store.common import files
from tickover_store.model.errors import Invalid

if TYPE_CHECKING:
    from tickover_store.redis.store import Store

FILE = "tickover.toml"
DATA = ".tickover"

_QUOTE = "[\"'\u2018\u2019\u201c\u201d\u201e]"
_NAMESPACE = re.compile(rf"[^\S\n]*+{_QUOTE}?namespace{_QUOTE}?\s*=\s*{_QUOTE}*(.*?)(?:{_QUOTE}|\s*#|\s*$)")


@dataclass(frozen=True)
class Settings:
    file: Path
    """Where tickover.toml is, or would be: a worker on another machine has none."""
    folder: Path
    namespace: str
    redis_url: str | None = field(repr=False)
    """None means the embedded server."""
    broker_url: str | None = field(repr=False)
    token: str | None = field(repr=False)


def locate() -> Settings:
    """Find the file, load the .env beside it, and read the settings from the environment."""
    file = Path(os.path.abspath(os.path.expanduser(_variable("CONFIG") or FILE)))  # noqa: PTH100, PTH111
    if file.is_dir():
        file /= FILE
    load_env(file.parent / ".env")
    chosen = _variable("NAMESPACE")
    return Settings(
        file=file,
        folder=file.parent,
        namespace=_checked(chosen, "TICKOVER_NAMESPACE") if chosen else _namespace_in(file),
        redis_url=_variable("REDIS_URL"),
        broker_url=_variable("BROKER_URL"),
        token=_variable("TOKEN"),
    )


def connect(url: str | None = None, namespace: str | None = None) -> "Store":
    """The store that the arguments or else the settings name. Without a URL, the embedded one is started."""
    from tickover_store.redis.store import Store

    if url and namespace:
        return Store(url, _checked(namespace, "The namespace"), _variable("BROKER_URL"))
    settings = locate()
    name = _checked(namespace, "The namespace") if namespace else settings.namespace
    return Store(url or store_url(settings), name, settings.broker_url)


def store_url(settings: Settings) -> str:
    """The store's address. The embedded server is kept running from now until this process ends."""
    if settings.redis_url:
        return settings.redis_url
    if not settings.file.exists() and not (settings.folder / DATA).is_dir():
        raise no_file(settings.file, "TICKOVER_CONFIG or TICKOVER_REDIS_URL")
    from tickover_store.redis.embedded import hold

    return hold(settings.folder / DATA)


def no_file(file: Path, variables: str = "TICKOVER_CONFIG") -> Invalid:
    """A file in a folder above is pointed out but never used, since it names code to run."""
    missing = f"There is no {file.name} in {file.parent}."
    for folder in file.parent.parents:
        if os.path.isfile(folder / file.name):  # noqa: PTH113 (Path.is_file raises where it may not look)
            return Invalid(f"{missing} There is one in {folder}: run the command there, or set {variables}.")
    return Invalid(f"{missing} Go to its folder, write one with `tickover init`, or set {variables}.")


def _variable(name: str) -> str | None:
    return os.environ.get(f"TICKOVER_{name}", "").strip() or None


def _checked(namespace: str, where: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", namespace):
        raise Invalid(
            f"{where} {namespace[:80]!r} is not a valid name. Use 1 to 64 of A-Z, a-z, 0-9, _ and -."
        )
    return namespace


def _namespace_in(file: Path) -> str:
    """Only this one key is read, so that a mistake elsewhere in the file does not lock anyone out."""
    if not file.exists():
        return "tickover"
    for line in files.read_start(file).splitlines():
        if line.lstrip().startswith("["):
            break
        if match := _NAMESPACE.match(line):
            return _checked(match[1], f"{file}: the namespace")
    return "tickover"
