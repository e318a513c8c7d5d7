"""The store counts time in whole milliseconds since the epoch, on Redis's clock."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


def to_time(milliseconds: int | str) -> datetime:
    return _EPOCH + int(milliseconds) * _MILLISECOND


def to_ms(time: datetime) -> int:
    return (time - _EPOCH) // _MILLISECOND
