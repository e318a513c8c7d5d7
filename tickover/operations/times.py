"""Times in the past, as people type them."""

from datetime import UTC, datetime, timedelta

from tickover_schedules.scheduler.typed_times import read_time
from tickover_store.model.errors import Invalid


def read_past(text: str) -> datetime:
    """As `task --at` reads it, but "2h" is two hours ago, and "09:00" or "monday" is the last one."""
    now = datetime.now(UTC)
    try:
        return read_time(f"{text} ago", now)
    except Invalid:
        found = read_time(text, now)
    for days in (1, 7):
        if found > now and (earlier := read_time(text, now - timedelta(days))) == found - timedelta(days):
            found = earlier
    return found
