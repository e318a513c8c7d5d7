"""Times, amounts and lists as people read them."""

from collections.abc import Sequence
from datetime import UTC, datetime


def moment(time: datetime | None) -> str:
    """ISO 8601 in UTC, to the second."""
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time else ""


def span(seconds: float) -> str:
    """A length of time in its two largest units: 250ms, 4.2s, 3m05s, 2h10m, 3d04h."""
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.1f}s".replace(".0s", "s") if seconds < 10 else f"{seconds:.0f}s"
    units = [(86_400, "d", 3_600, "h"), (3_600, "h", 60, "m"), (60, "m", 1, "s")]
    size, unit, small_size, small_unit = next(row for row in units if seconds >= row[0])
    whole, rest = divmod(int(seconds), size)
    return f"{whole}{unit}" + (f"{rest // small_size:02}{small_unit}" if rest >= small_size else "")


def money(usd: float) -> str:
    if 0 < usd < 0.0001:
        return "<$0.0001"
    return f"${usd:,.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def names(some: Sequence[str], most: int = 10) -> str:
    return ", ".join(some[:most]) + (f" and {len(some) - most:,} more" if len(some) > most else "")
