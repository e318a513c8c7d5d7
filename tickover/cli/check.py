"""`tickover check`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from tickover import config
from tickover.cli import output
from tickover.cli.options import Json
from tickover.cli.setup import NoImport, read_file
from tickover.config.warnings import warnings
from tickover_schedules.definitions import Definitions
from tickover_store import connection, workers
from tickover_store.errors import StoreUnavailable, TickoverError


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str


def check(
    live: Annotated[
        bool, typer.Option("--live", help="Also try the store and the sandbox, and call each model once.")
    ] = False,
    no_import: NoImport = False,
    as_json: Json = False,
) -> None:
    """Validate the file and the code that it names, and say what isolation is in force. It stores nothing."""
    settings = config.locate()
    definitions = read_file(settings, no_import=no_import)
    doubts = warnings(definitions)
    findings = []
    for finding in _findings(settings, definitions, doubts, live=live):
        findings.append(finding)
        if not as_json:
            mark = output.Styled("ok     ", "green") if finding.ok else output.Styled("failed ", "red")
            output.hanging(mark, f"{finding.name}: {finding.detail}")
    failed = {finding.name for finding in findings if not finding.ok}
    if as_json:
        output.emit({"ok": not failed, "file": str(settings.file), "checks": findings, "warnings": doubts})
    else:
        for doubt in doubts:
            output.hanging(output.Styled("warning", "yellow"), doubt)
    if failed:
        raise typer.Exit(StoreUnavailable.exit_status if "store" in failed else 1)


def _findings(
    settings: config.Settings, definitions: Definitions, doubts: list[str], *, live: bool
) -> Iterator[Finding]:
    from tickover_workers import isolation

    sizes = {
        "model": len(definitions.models),
        "agent": len(definitions.agents),
        "flow": len(definitions.flows),
    }
    counts = ", ".join(output.count(size, noun) for noun, size in sizes.items() if size)
    yield Finding("file", True, f"{settings.file} defines {counts or 'no agent'}")
    yield Finding("isolation", True, isolation.describe())
    for finding in _sandboxes(definitions, settings.folder, doubts):
        if finding.ok or live:
            yield finding
        else:  # the workers may run on another machine
            doubts.append(f"{finding.name}: {finding.detail}")
    if live:
        yield _store(settings)
        yield from (_model(definitions, name) for name in definitions.models)


def _sandboxes(definitions: Definitions, folder: Path, doubts: list[str]) -> Iterator[Finding]:
    for name, agent in definitions.agents.items():
        if {"shell", "toolsmith"} & set(agent.tool_sources()):
            from tickover_workers.sandbox.report import inspect

            if report := inspect(definitions, name, folder):
                doubts += [f"sandbox of {name}: {gap}" for gap in report.gaps]
                yield Finding(f"sandbox of {name}", not report.problem, report.problem or report.summary)


def _store(settings: config.Settings) -> Finding:
    try:
        store = config.connect()
        running = output.count(len(workers.live(store)), "worker")
    except StoreUnavailable as error:
        return Finding("store", False, str(error))
    place = connection.redact(store.url) + ("" if settings.redis_url else " (embedded)")
    return Finding("store", True, f"{place}, namespace {store.namespace}, {running}")


def _model(definitions: Definitions, name: str) -> Finding:
    from tickover_workers.models.client import ping

    start = time.monotonic()
    try:
        answered_by = ping(name, definitions.models[name])
    except TickoverError as error:
        return Finding(f"model {name}", False, str(error))
    return Finding(
        f"model {name}", True, f"{answered_by} answered in {output.span(time.monotonic() - start)}"
    )
