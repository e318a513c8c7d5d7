"""A backup is gzipped JSON Lines: a header, keys, archive files, events, consumer groups and an end.

Keys are named without their namespace and hold plain values, so a backup restores under any name, on any
version of Redis or Valkey.
"""

import gzip
import zlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, Field, TypeAdapter, ValidationError

from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.event import Event
from tickover_store.redis.scripts import FORMAT
from tickover_store.tasks import journal_files

_HEADER_BYTES = 16_384


class _FormatLine(BaseModel):
    """What every format's first line has."""

    record: Literal["tickover-backup"]
    format: int


class BackupHeader(_FormatLine):
    """A backup's first line: what it is a copy of, and when it was made."""

    namespace: str
    time: datetime
    tasks: int
    events: int
    archive: str | None
    """Where the archive was."""


class KeyRecord(BaseModel):
    """A Redis key, or a part of one."""

    record: Literal["key"] = "key"
    key: str
    type: Literal["string", "hash", "list", "set", "zset"]
    items: list[str] = Field(min_length=1)
    """Flat: a hash alternates fields and values, and a sorted set members and scores.

    Records with the same key add up.
    """
    expires: int | None = None


class SegmentRecord(BaseModel):
    """One of the archive's files of events."""

    record: Literal["segment"] = "segment"
    entry: str = Field(pattern=r"^[0-9]+-[0-9]+ [0-9]+-[0-9]+ [0-9]+ [0-9]+$")
    content: Base64Bytes


class JournalsRecord(BaseModel):
    """One of the archive's files of journals."""

    record: Literal["journals"] = "journals"
    name: str = Field(pattern=journal_files.NAME)
    content: Base64Bytes


class EventRecord(BaseModel):
    """One event that was still in Redis."""

    record: Literal["event"] = "event"
    event: Event


class GroupRecord(BaseModel):
    """Another service's consumer group, and its place in the log."""

    record: Literal["group"] = "group"
    name: str
    after: str


class EndRecord(BaseModel):
    """The last line, which shows that the file is whole."""

    record: Literal["end"] = "end"
    records: int
    """How many lie between the header and this."""
    last: str
    """The id of the log's last event."""


Record = KeyRecord | SegmentRecord | JournalsRecord | EventRecord | GroupRecord | EndRecord


def read_header(file: Path) -> BackupHeader:
    try:
        with gzip.open(file) as lines:
            line = lines.readline(_HEADER_BYTES)
        found = _FormatLine.model_validate_json(line).format
        if found > FORMAT:
            raise Refused(
                f"{file} is in store format {found}, and this release reads format {FORMAT}. "
                "Upgrade Tickover."
            )
        return BackupHeader.model_validate_json(line)
    except (gzip.BadGzipFile, ValidationError):
        raise Invalid(
            f"{file} is not a backup. Give a file just as `tickover backup` wrote it, still compressed."
        ) from None
    except (EOFError, zlib.error):
        raise damaged(file) from None
    except OSError as error:
        raise Invalid(f"Cannot read {file}: {error.strerror}.") from None


def read_records(file: Path) -> Iterator[Record]:
    """Only running to the end shows that the file was whole."""
    parse = TypeAdapter[Record](Annotated[Record, Field(discriminator="record")]).validate_json
    whole = False
    try:
        with gzip.open(file) as lines:
            lines.readline()
            for before, line in enumerate(lines):
                record = parse(line)
                whole = isinstance(record, EndRecord) and record.records == before
                yield record
    except (OSError, EOFError, zlib.error, ValidationError):
        whole = False
    if not whole:
        raise damaged(file)


def damaged(file: Path) -> Invalid:
    return Invalid(f"{file} is cut short or damaged, so nothing was restored. Copy it again, or use another.")
