"""Writes a backup. Events and archive files never change, so they are read last, up to the instant."""

import gzip
import tempfile
from collections.abc import Iterator
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from tickover_store.admin.backup.layout import (
    BackupHeader,
    EndRecord,
    EventRecord,
    GroupRecord,
    Record,
    SegmentRecord,
)
from tickover_store.admin.backup.snapshot import LiveCopy
from tickover_store.common.files import replacing
from tickover_store.log import events
from tickover_store.log.archive import segments
from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.event import position
from tickover_store.model.times import to_time
from tickover_store.redis.scripts import FORMAT
from tickover_store.redis.store import Store


def save(store: Store, file: Path, *, with_archive: bool = True) -> BackupHeader:
    """The file is readable only by its owner, and replaces an older one only once it is whole."""
    store.run("agents/version")
    try:
        with (
            replacing(file, mode=0o600) as packed,
            gzip.GzipFile("", "wb", 6, packed) as out,
            tempfile.TemporaryFile("w+", encoding="utf-8") as spool,
            store.reaching(),
        ):
            snapshot = LiveCopy(store, spool)
            snapshot.take()
            instant = snapshot.instant
            header = _header(store, instant)
            out.write(f"{header.model_dump_json()}\n".encode())
            count = 0
            for record in chain(snapshot.records(), _history(store, instant, with_archive)):
                out.write(f"{record.model_dump_json()}\n".encode())
                count += 1
            out.write(f"{EndRecord(records=count, last=instant['last']).model_dump_json()}\n".encode())
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}.") from None
    return header


def _header(store: Store, instant: dict[str, Any]) -> BackupHeader:
    archive = segments.folder(store).parent
    return BackupHeader(
        record="tickover-backup",
        format=FORMAT,
        namespace=store.namespace,
        time=to_time(instant["time"]),
        tasks=instant["count"],
        events=instant["events"],
        archive=str(archive) if archive.is_absolute() else None,
    )


def _history(store: Store, instant: dict[str, Any], with_archive: bool) -> Iterator[Record]:
    if with_archive:
        yield from _archive_files(store, instant["segments"])
    last = position(instant["last"])
    for event in takewhile(lambda event: position(event.id) <= last, events.scan(store, instant["trimmed"])):
        yield EventRecord(event=event)
    for group in instant["groups"]:
        yield GroupRecord(
            name=group["name"], after=_before(group["pending"]) if "pending" in group else group["delivered"]
        )


def _archive_files(store: Store, entries: list[str]) -> Iterator[SegmentRecord]:
    directory = segments.folder(store)
    for segment in map(segments.Segment.parse, entries):
        try:
            packed = segments.fetch(directory, segment)
            segments.lines(packed, segment)
        except Refused as error:
            raise Refused(f"{error} To back up the rest, add --no-archive.") from None
        yield SegmentRecord.model_construct(entry=segment.entry, content=packed)


def _before(event_id: str) -> str:
    """A group that starts here is given again what it had not acknowledged."""
    time, count = position(event_id)
    return f"{time}-{count - 1}" if count else f"{time - 1}-{10**18 - 1}"
