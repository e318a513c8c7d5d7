"""`tickover apply`."""

from tickover import formatting
from tickover.cli.options import Json, NoImport
from tickover.config.settings import Settings, locate
from tickover.config.warnings import warnings
from tickover.operations import Store, connect
from tickover.operations import definitions as applying
from tickover.operations.definitions import AppliedChanges, read_file
from tickover.terminal import output
from tickover_schedules.definitions.namespace import Definitions


def apply(no_import: NoImport = False, as_json: Json = False) -> None:
    """Store the file's definitions and reload your modules. Running roles follow without a restart.

    Agents that `agents add` made are kept. An agent that has left the file is removed, and its unfinished
    tasks are cancelled. A file with a mistake changes nothing.
    """
    definitions = read_file(locate(), no_import=no_import)
    changes = _store(connect(), definitions)
    record = {"added": changes.added, "changed": changes.changed, "removed": changes.removed}
    output.result(record, as_json, _in_words(changes))


def apply_file(store: Store, settings: Settings) -> None:
    """`apply` as the first step of another command, whose standard output it leaves alone."""
    output.remark(_in_words(_store(store, read_file(settings))))


def _store(store: Store, definitions: Definitions) -> AppliedChanges:

    changes = applying.apply(store, definitions)
    for warning in warnings(definitions):
        output.remark(output.Styled(f"warning: {warning}", "yellow"))
    return changes


def _in_words(changes: AppliedChanges) -> str:
    groups = {"Added": changes.added, "Changed": changes.changed, "Removed": changes.removed}
    sentences = [f"{verb} {formatting.names(names)}." for verb, names in groups.items() if names]
    if not sentences and not changes.stored:
        sentences = ["The definitions are as they were."]
    return " ".join(["Applied.", *sentences])
