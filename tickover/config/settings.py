"""Where the file and the store are. Every command starts here, so it imports little."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from tickover.config.env import load_env
from tickover_store.common import files
from tickover_store.model.errors import Invalid
from tickover_store.redis.embedded import hold

FILE = "tickover.toml"
DATA = ".tickover"

_QUOTE = "[\"'\u2018\u2019\u201c\u201d\u201e]"
_NAMESPACE = re.compile(rf"[^\S\n]*+{_QUOTE}?namespace{_QUOTE}?\s*=\s*{_QUOTE}*(.*?)(?:{_QUOTE}|\s*#|\s*$)")


@dataclass(frozen=True)
class Settings:
    """What the environment says of this machine: where the file and the store are."""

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
    file = Path(os.path.abspath(os.path.expanduser(variable("CONFIG") or FILE)))  # noqa: PTH100, PTH111
    if file.is_dir():
        file /= FILE
    load_env(file.parent / ".env")
    chosen = variable("NAMESPACE")
    return Settings(
        file=file,
        folder=file.parent,
        namespace=check_namespace(chosen, "TICKOVER_NAMESPACE") if chosen else _namespace_in(file),
        redis_url=variable("REDIS_URL"),
        broker_url=variable("BROKER_URL"),
        token=variable("TOKEN"),
    )


def no_file(file: Path, variables: str = "TICKOVER_CONFIG") -> Invalid:
    """A file in a folder above is pointed out but never used, since it names code to run."""
    missing = f"There is no {file.name} in {file.parent}."
    for folder in file.parent.parents:
        if os.path.isfile(folder / file.name):  # noqa: PTH113 (Path.is_file raises where it may not look)
            return Invalid(f"{missing} There is one in {folder}: run the command there, or set {variables}.")
    return Invalid(f"{missing} Go to its folder, write one with `tickover init`, or set {variables}.")


def variable(name: str) -> str | None:
    return os.environ.get(f"TICKOVER_{name}", "").strip() or None


def check_namespace(namespace: str, where: str) -> str:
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
            return check_namespace(match[1], f"{file}: the namespace")
    return "tickover"


def store_url(settings: Settings) -> str:
    """The store's address. The embedded server is kept running from now until this process ends."""
    if settings.redis_url:
        return settings.redis_url
    if not settings.file.exists() and not (settings.folder / DATA).is_dir():
        raise no_file(settings.file, "TICKOVER_CONFIG or TICKOVER_REDIS_URL")

    return hold(settings.folder / DATA)
