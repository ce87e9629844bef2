from datetime import UTC, datetime

import polars as pl
import pytest

from participant.tables import from_frame
from participant.tables.times import read_times
from shared.errors import DataError


def read(cells, unit=None, day_first=None):
    table = from_frame(pl.DataFrame({"time": cells}))
    table.spelling.day_first = day_first
    return [time.astimezone(UTC) for time in read_times(table, "time", "Europe/Berlin", unit)]


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31 14:05:00",
        "2024-01-31T14:05",
        "2024-01-31T13:05:00.000Z",
        "2024-01-31 07:35:00-05:30",
        "2024-01-31 15:05:00+02",
        "2024/1/31 14:05",
        "31.01.2024 14:05:00",
        "1/31/24 2:05 PM",
        "31 Jan 2024 14:05",
        "31-JAN-24 14:05",
        "January 31, 2024, 2:05 pm",
        "2024年1月31日 14:05",
    ],
)
def test_each_usual_spelling_is_the_same_moment(text):
    assert read([text]) == [datetime(2024, 1, 31, 13, 5, tzinfo=UTC)]


@pytest.mark.parametrize(("count", "unit"), [(1706706300, "second"), (45322 + 845 / 1440, "spreadsheet")])
def test_a_number_is_a_time_only_with_its_unit(count, unit):
    assert read([count], unit) == [datetime(2024, 1, 31, 13, 5, tzinfo=UTC)]
    with pytest.raises(DataError, match="--time-unit"):
        read([count])


def test_day_or_month_first_is_never_guessed():
    with pytest.raises(DataError, match=r"row 2, column 'time': '01/02/2024' .*--day-first"):
        read(["01/01/2024", "01/02/2024"])
    assert read(["01/02/2024 12:00"], day_first=True)[0].month == 2
    assert read(["01/02/2024 12:00", "01/13/2024"])[0].month == 1
    with pytest.raises(DataError, match=r"row 2, .*day first"):
        read(["13/01/2024", "01/13/2024"])


@pytest.mark.parametrize("text", ["2024-02-30 10:00:00", "2024-01-01 25:00", "soon", None])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(DataError, match=r"row 2, .*is not a date"):
        read(["2024-01-01 10:00:00", text])


def test_both_changes_of_the_clock_are_read():
    assert [time.hour for time in read(["2024-03-31 02:30:00", "2024-10-27 02:30:00"])] == [1, 0]
