"""Loads a backup beside an empty namespace, then moves it in at once, so running roles never see a part."""

import os
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from redis import ResponseError

from tickover_store.admin.backup import layout
from tickover_store.admin.backup.layout import (
    BackupHeader,
    EventRecord,
    GroupRecord,
    KeyRecord,
    Record,
    SegmentRecord,
)
from tickover_store.common.batches import batched
from tickover_store.log.archive import segments
from tickover_store.model.errors import Refused, TickoverError
from tickover_store.model.text import encode
from tickover_store.redis.store import Store

_COMMANDS_AT_ONCE = 500
_ITEMS_AT_ONCE = 1_000  # even, since hashes and sorted sets come in pairs
_WRITERS = {"string": "SET", "hash": "HSET", "list": "RPUSH", "set": "SADD", "zset": "ZADD"}


def restore(store: Store, file: Path, archive: Path | None = None) -> BackupHeader:
    """`archive` is where its archive goes; by default, where it was."""
    header = layout.read_header(file)
    store.run("admin/backup/restore")
    root = archive or (Path(header.archive) if header.archive else None)
    _discard_staged(store)  # what a restore that was killed has left
    stage = _StagingArea(store, root)
    try:
        with store.reaching():
            for record in layout.read_records(file):
                stage.add(record)
            stage.flush()
        stage.publish()
    except BaseException as error:
        with suppress(TickoverError):
            _discard_staged(store)
        if isinstance(error, ResponseError | segments.SegmentDamaged):
            raise layout.damaged(file) from error
        raise
    return header


class _StagingArea:
    """A backup's keys under a prefix of their own, until all of them have been read."""

    def __init__(self, store: Store, root: Path | None) -> None:
        self._store, self._root = store, root
        self._prefix = store.keys.staged(os.urandom(4).hex(), "")
        self._log = self._prefix + store.keys.log.removeprefix(store.keys.prefix)
        self._pipeline: Any = store.redis.pipeline(transaction=False)
        self._keys = {self._log}
        self._expiries: dict[str, int] = {}
        self._pipeline.xadd(self._log, {"empty": ""}, id="0-1", maxlen=0, approximate=False)

    def add(self, record: Record) -> None:
        if isinstance(record, KeyRecord):
            self._add_key(record)
        elif isinstance(record, SegmentRecord):
            self._add_file(record)
        elif isinstance(record, EventRecord):
            event = record.event
            fields = {"type": event.type, "version": event.version, "seq": event.seq}
            fields |= {"agent": event.agent or "", "task": event.task or "", "data": encode(event.data)}
            self._pipeline.xadd(self._log, fields, id=event.id)
        elif isinstance(record, GroupRecord):
            self._pipeline.xgroup_create(self._log, record.name, record.after)
        else:
            self._pipeline.execute_command("XSETID", self._log, record.last)
        if len(self._pipeline) >= _COMMANDS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        self._pipeline.execute()

    def publish(self) -> None:
        with closing(layout.with_long_timeout(self._store)) as slow:
            slow.run(
                "admin/backup/restore",
                staging=self._prefix,
                count=len(self._keys),
                expiries=self._expiries,
                archive=self._root and str(self._root),
            )

    def _add_key(self, record: KeyRecord) -> None:
        key = self._prefix + record.key
        self._keys.add(key)
        items = record.items[::-1] if record.type == "zset" else record.items  # ZADD takes the score first
        for some in batched(items, _ITEMS_AT_ONCE):
            self._pipeline.execute_command(_WRITERS[record.type], key, *some)
        if record.expires:
            self._expiries[record.key] = record.expires

    def _add_file(self, record: SegmentRecord) -> None:
        directory = (self._root or Path()) / self._store.namespace
        segment = segments.Segment.parse(record.entry)
        segments.lines(record.content, segment)  # it may be about to replace a good file of a live archive
        try:
            segments.write(directory, segment, record.content)
        except OSError as error:
            raise Refused(
                f"Cannot write the archive to {directory}: {error.strerror}. Choose a place with --archive."
            ) from None


def _discard_staged(store: Store) -> None:
    keys = store.redis.scan_iter(store.keys.staged("*"), count=1_000)
    with store.reaching():
        for some in batched(keys, _COMMANDS_AT_ONCE):
            store.redis.unlink(*some)
