"""`tickover apply`, `url` and `schema`."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tickover import config
from tickover.cli import output
from tickover.cli.options import Json
from tickover.config.settings import store_url

if TYPE_CHECKING:
    from tickover_schedules.definitions.namespace import Definitions
    from tickover_schedules.scheduler.registration import AppliedChanges
    from tickover_store.redis.store import Store

NoImport = Annotated[
    bool, typer.Option("--no-import", help="Do not try your modules, as when only the workers have them.")
]


def read_file(settings: config.Settings, *, no_import: bool = False) -> "Definitions":
    """The file's definitions, once it and the code that it names have proved sound."""
    from tickover.config.code import check_code

    definitions = config.load(settings.file, embedded=settings.redis_url is None)
    if not no_import:
        check_code(settings.file, definitions)
    return definitions


def apply(no_import: NoImport = False, as_json: Json = False) -> None:
    """Store the file's definitions and reload your modules. Running roles follow without a restart.

    Agents that `agents add` made are kept. An agent that has left the file is removed, and its unfinished
    tasks are cancelled. A file with a mistake changes nothing.
    """
    definitions = read_file(config.locate(), no_import=no_import)
    changes = _store(config.connect(), definitions)
    record = {"added": changes.added, "changed": changes.changed, "removed": changes.removed}
    output.result(record, as_json, _in_words(changes))


def apply_file(store: "Store", settings: config.Settings) -> None:
    """`apply` as the first step of another command, whose standard output it leaves alone."""
    output.remark(_in_words(_store(store, read_file(settings))))


def _store(store: "Store", definitions: "Definitions") -> "AppliedChanges":
    from tickover.config.warnings import warnings
    from tickover_schedules.scheduler import registration

    changes = registration.apply(store, definitions)
    for warning in warnings(definitions):
        output.remark(output.Styled(f"warning: {warning}", "yellow"))
    return changes


def _in_words(changes: "AppliedChanges") -> str:
    groups = {"Added": changes.added, "Changed": changes.changed, "Removed": changes.removed}
    sentences = [f"{verb} {output.names(names)}." for verb, names in groups.items() if names]
    if not sentences and not changes.stored:
        sentences = ["The definitions are as they were."]
    return " ".join(["Applied.", *sentences])


def url(as_json: Json = False) -> None:
    """Print the store's address, password included, for your other services.

    The embedded server keeps one address, and answers there while `tickover up` or any other command runs.
    """
    settings = config.locate()
    address = store_url(settings)
    record = {"url": address, "broker_url": settings.broker_url or address, "namespace": settings.namespace}
    output.result(record, as_json, address)
    if settings.redis_url is None and sys.stdout.isatty() and not as_json:
        output.remark("This is the embedded server. It answers while `tickover up` runs.")


def schema(as_json: Json = False) -> None:
    """Print the JSON Schema of tickover.toml, for an editor."""
    from tickover.config.schema import json_schema

    output.line(json.dumps(json_schema(), indent=None if as_json else 2))
