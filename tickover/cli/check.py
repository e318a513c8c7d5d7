"""`tickover check`."""

from typing import Annotated

import typer

from tickover.cli.options import Json, NoImport
from tickover.config.settings import locate
from tickover.config.warnings import unbudgeted, warnings
from tickover.operations.checks import findings
from tickover.operations.definitions import read_file
from tickover.terminal import output
from tickover_store.model.errors import StoreUnavailable


def check(
    live: Annotated[
        bool,
        typer.Option("--live", help="Also try the store, sandbox and MCP servers, and call each model once."),
    ] = False,
    no_import: NoImport = False,
    as_json: Json = False,
) -> None:
    """Validate the file and the code that it names, and say what isolation is in force. It stores nothing."""
    settings = locate()
    definitions = read_file(settings, no_import=no_import)
    doubts = [*warnings(definitions), *unbudgeted(definitions)]
    found = []
    for finding in findings(settings, definitions, doubts, live=live, no_import=no_import):
        found.append(finding)
        if not as_json:
            mark = output.Styled("ok     ", "green") if finding.ok else output.Styled("failed ", "red")
            output.hanging(mark, f"{finding.name}: {finding.detail}")
    failed = {finding.name for finding in found if not finding.ok}
    if as_json:
        output.emit({"ok": not failed, "file": str(settings.file), "checks": found, "warnings": doubts})
    else:
        for doubt in doubts:
            output.hanging(output.Styled("warning", "yellow"), doubt)
    if failed:
        raise typer.Exit(StoreUnavailable.exit_status if "store" in failed else 1)
