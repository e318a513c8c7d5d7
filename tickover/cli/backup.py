"""`backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from tickover import config
from tickover.cli import output
from tickover.cli.options import Json
from tickover_store.admin import backup as backups


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")],
    no_archive: Annotated[
        bool, typer.Option("--no-archive", help="Leave out the archive's files, to copy them yourself.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Save the namespace as it is at one instant, archive included. The system keeps running."""
    header = backups.save(config.connect(), file, with_archive=not no_archive)
    output.result(_facts(header, file, header.namespace), as_json, f"Saved {_amount(header)} to {file}.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `tickover backup` wrote.")],
    archive: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Where its archive goes. Default: as tickover.toml says, or as before."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Load a backup into an empty namespace of any name. Unfinished tasks carry on from their journals."""
    store = config.connect()
    header = backups.restore(store, file, archive.absolute() if archive else _configured_archive())
    words = f"Restored {_amount(header)} into {store.namespace}, as of {output.moment(header.time)}."
    output.result(_facts(header, file, store.namespace), as_json, words)


def _configured_archive() -> Path | None:
    settings = config.locate()
    if not settings.file.exists():
        return None
    archive = config.load(settings.file, embedded=not settings.redis_url).store.archive
    return settings.folder / archive if archive else None


def _facts(header: backups.BackupHeader, file: Path, namespace: str) -> dict[str, object]:
    facts = header.model_dump(include={"format", "time", "tasks", "events"})
    return {"file": str(file), "namespace": namespace, **facts}


def _amount(header: backups.BackupHeader) -> str:
    return f"{output.count(header.tasks, 'task')} and {output.count(header.events, 'event')}"
