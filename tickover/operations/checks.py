"""What `tickover check` finds: in the file, on this machine and, if asked, in what the file names."""

from collections.abc import Iterator
from pathlib import Path

from tickover import formatting
from tickover.config.settings import Settings
from tickover_schedules.definitions.namespace import Definitions
from tickover_store.model.status import Finding
from tickover_workers.process.sandbox.report import inspect
from tickover_workers.process.trees import describe


def findings(
    settings: Settings, definitions: Definitions, doubts: list[str], *, live: bool, no_import: bool
) -> Iterator[Finding]:
    """Each as soon as it is known. What is only worth a warning is added to `doubts`."""
    sizes = {
        "model": len(definitions.models),
        "agent": len(definitions.agents),
        "flow": len(definitions.flows),
    }
    counts = ", ".join(formatting.count(size, noun) for noun, size in sizes.items() if size)
    yield Finding("file", True, f"{settings.file} defines {counts or 'no agent'}")
    yield Finding("isolation", True, describe())
    for finding in _sandboxes(definitions, settings.folder, doubts):
        if finding.ok or live:
            yield finding
        else:  # the workers may run on another machine
            doubts.append(f"{finding.name}: {finding.detail}")
    if live:
        from tickover.operations import live_checks  # noqa: PLC0415 (200 ms, for an HTTP client and processes)

        yield from live_checks.findings(settings, definitions, doubts, no_import=no_import)


def _sandboxes(definitions: Definitions, folder: Path, doubts: list[str]) -> Iterator[Finding]:
    for name in definitions.agents:
        if report := inspect(definitions, name, folder):
            doubts += [f"sandbox of {name}: {gap}" for gap in report.gaps]
            yield Finding(f"sandbox of {name}", not report.problem, report.problem or report.summary)
