from datetime import UTC, datetime

import pytest

from tickover_schedules.scheduler.typed_times import read_time
from tickover_store.model.errors import Invalid

NOW = datetime(2030, 3, 29, 12, 0, tzinfo=UTC)  # a Friday; Berlin's clocks go forward that Sunday


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("2030-04-01T09:00:00Z", "04-01 09:00"),
        ("2030-04-01t09:00z", "04-01 09:00"),
        ("2030-04-01 09:00 -04:00", "04-01 13:00"),
        ("2030-04-01 09:00 UTC", "04-01 09:00"),
        ("2030-04-01 09:00", "04-01 07:00"),
        ("2030/4/1 9am", "04-01 07:00"),
        ("2030-04-01", "03-31 22:00"),
        ("1901264400", "04-01 09:00"),
        ("now", "03-29 12:00"),
        ("in 5 min", "03-29 12:05"),
        ("+1h30m", "03-29 13:30"),
        ("2h", "03-29 14:00"),
        ("in an hour", "03-29 13:00"),
        ("2 days ago", "03-27 12:00"),
        ("17:30", "03-29 16:30"),
        ("9AM", "03-30 08:00"),
        ("Tomorrow at 9 pm", "03-30 20:00"),
        ("mon noon", "04-01 10:00"),
        ("friday 9:00", "04-05 07:00"),
    ],
)
def test_a_time_reads_as_people_type_it(typed, utc):
    assert read_time(typed, NOW, "Europe/Berlin").strftime("%Y-%m-%d %H:%M") == f"2030-{utc}"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("01/04/2030", "day or the month first"),
        ("2030-02-30", "not on the calendar"),
        ("9", "not a time"),
        ("soon", "not a time"),
        ("", "not a time"),
    ],
)
def test_a_time_that_could_be_misread_is_refused(typed, cause):
    with pytest.raises(Invalid, match=cause):
        read_time(typed, NOW)
