"""Copies a running namespace as it was at one instant.

Finished tasks are most of a store and seldom change, so they are copied first, in small steps. One script
then reads everything else, and any of those tasks that the log shows to have changed. Events and archive
files never change, so they are read afterwards, up to that instant.
"""

import gzip
import json
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, takewhile
from pathlib import Path
from typing import IO, Any

from tickover_store.admin.backup.layout import (
    BackupHeader,
    EndRecord,
    EventRecord,
    GroupRecord,
    KeyRecord,
    Record,
    SegmentRecord,
    with_long_timeout,
)
from tickover_store.common.batches import batched
from tickover_store.common.files import replacing
from tickover_store.log import events
from tickover_store.log.archive import segments
from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.event import position
from tickover_store.model.times import to_time
from tickover_store.redis.scripts import FORMAT
from tickover_store.redis.store import Store

_TASKS_AT_ONCE = 100


def save(store: Store, file: Path, *, with_archive: bool = True) -> BackupHeader:
    """The file is readable only by its owner, and replaces an older one only once it is whole."""
    store.run("agents/version")
    try:
        with (
            replacing(file, mode=0o600) as packed,
            gzip.GzipFile("", "wb", 6, packed) as out,
            tempfile.TemporaryFile("w+", encoding="utf-8") as early,
        ):
            since = events.last_id(store)
            _copy_finished(store, early)
            with closing(with_long_timeout(store)) as slow:
                instant = slow.run("admin/backup/copy_rest", since=since)
            header = _header(store, instant)
            out.write(f"{header.model_dump_json()}\n".encode())
            count = 0
            for record in _records(store, instant, early, with_archive):
                out.write(f"{record.model_dump_json()}\n".encode())
                count += 1
            out.write(f"{EndRecord(records=count, last=instant['last']).model_dump_json()}\n".encode())
    except OSError as error:
        raise Invalid(f"Cannot write {file}: {error.strerror}.") from None
    return header


def _copy_finished(store: Store, spool: IO[str]) -> None:
    with store.reaching():
        ids = {task_id for task_id, _ in store.redis.zscan_iter(store.keys.tasks, count=1_000)}
    for some in batched(ids, _TASKS_AT_ONCE):
        spool.writelines(
            f"{json.dumps(task)}\n" for task in store.run("admin/backup/copy_tasks", ids=some).items()
        )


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


def _records(store: Store, instant: dict[str, Any], early: IO[str], with_archive: bool) -> Iterator[Record]:
    yield from map(KeyRecord.model_validate, instant["keys"])
    yield from _merged(iter(instant["tasks"].values()))
    if not instant["blind"]:
        early.seek(0)
        yield from _merged(keys for task, keys in map(json.loads, early) if task not in instant["tasks"])
    if with_archive:
        yield from _archive_files(store, instant["segments"])
    last = position(instant["last"])
    for event in takewhile(lambda event: position(event.id) <= last, events.scan(store, instant["trimmed"])):
        yield EventRecord(event=event)
    for group in instant["groups"]:
        yield GroupRecord(
            name=group["name"], after=_before(group["pending"]) if "pending" in group else group["delivered"]
        )


def _merged(tasks: Iterator[list[dict[str, Any]]]) -> Iterator[KeyRecord]:
    """One record for several tasks' entries in an index."""
    for some in batched(tasks, _TASKS_AT_ONCE):
        merged: dict[str, KeyRecord] = {}
        for part in map(KeyRecord.model_validate, chain.from_iterable(some)):
            if (first := merged.setdefault(part.key, part)) is not part:
                first.items += part.items
        yield from merged.values()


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
