"""Dates and times in their usual spellings."""

from datetime import date, datetime

import polars as pl

from participant.tables.cells import as_text
from participant.tables.numbers import read_numbers
from participant.tables.source import TimeUnit
from participant.tables.table import Table, Unsettled
from shared.arrays import Integers
from shared.errors import DataError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DATE = (
    rf"(?:[0-9]{{4}}[-/.年][0-9]{{1,2}}[-/.月][0-9]{{1,2}}日?|[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.](?:[0-9]{{4}}|[0-9]{{2}})"
    rf"|[0-9]{{1,2}}[- ]{_MONTH}[- ](?:[0-9]{{4}}|[0-9]{{2}})|{_MONTH} [0-9]{{1,2}},? [0-9]{{4}})"
)
_CLOCK = (
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))? ?(?<half>am|pm)?"
    r" ?(?<offset>z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)?)?"
)
MOMENT = rf"(?i)^(?<date>{_DATE}){_CLOCK}$"
_SECONDS = {"day": 86400.0, "hour": 3600.0, "second": 1.0, "millisecond": 0.001, "spreadsheet": 86400.0}
_SPREADSHEET_DAYS_TO_1970 = 25569
_NOT_A_TIME = "is not a date or time. Write it like 2024-01-31 14:05:00."


def read_times(table: Table, name: str, zone: str, unit: TimeUnit | None) -> pl.Series:
    """Moments in the bank's time zone; a blank is an error."""
    cells = table.column(name, "time column")
    if unit and not cells.dtype.is_temporal():
        times = _from_counts(read_numbers(table, [name])[0], zone, unit)
        table.forbid(times.is_null(), cells, f"is not a time counted in units of {unit!r}. Check `time_unit`.")
    elif cells.dtype in (pl.Date, pl.Datetime):
        times = _in_zone(cells, zone)
    else:
        text = as_text(table, cells)
        counted = text.cast(pl.Float64, strict=False).is_not_null()
        table.forbid(
            counted, cells, f"is a number. Say what it counts with `time_unit` (--time-unit): {', '.join(_SECONDS)}."
        )
        times = _from_text(table, text, zone)
    table.forbid(times.is_null(), cells, _NOT_A_TIME)
    return times


def from_microseconds(counts: Integers, zone: str) -> pl.Series:
    return _in_zone(pl.Series(counts).cast(pl.Datetime("us", "UTC")), zone)


def microseconds(value: float | date | datetime, zone: str, unit: TimeUnit | None) -> int:
    """A setting such as `as_of`, on the same clock as `read_times`, counted from 1970."""
    if isinstance(value, date):
        found: int | None = _in_zone(pl.Series([value]), zone).to_physical().item()
    else:
        found = _from_counts(pl.Series([float(value)]), zone, unit).to_physical().item() if unit else None
    if found is None:
        raise DataError(
            f"{value:g} is not a date. Write it like 2024-01-31, or count it as the log's `time_unit` does."
        )
    return found


def _in_zone(times: pl.Series, zone: str) -> pl.Series:
    if getattr(times.dtype, "time_zone", None):
        return times.dt.convert_time_zone(zone).dt.cast_time_unit("us")
    wall = times.cast(pl.Datetime("us"))
    placed = wall.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if placed.null_count() == wall.null_count():
        return placed
    # A clock that had not yet been put forward.
    return placed.fill_null(
        wall.dt.offset_by("1h").dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    )


def _from_counts(counts: pl.Series, zone: str, unit: TimeUnit) -> pl.Series:
    seconds = (counts - (_SPREADSHEET_DAYS_TO_1970 if unit == "spreadsheet" else 0)) * _SECONDS[unit]
    # Past the year 2286, the unit is wrong.
    millis = (seconds.set(~(seconds.abs() < 1e10).fill_null(False), None) * 1000).round().cast(pl.Int64)
    times = millis.cast(pl.Datetime("ms"))
    # Seconds count from 1970 in UTC; days and hours count on the bank's own calendar.
    return _in_zone(times.dt.replace_time_zone("UTC") if unit in ("second", "millisecond") else times, zone)


def _from_text(table: Table, text: pl.Series, zone: str) -> pl.Series:
    if text.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]+)?$").all():
        between = text[0][10] if len(text) and text[0] else " "
        if not text.str.contains(between, literal=True).all():
            text = text.str.replace("[T ]", between)
        # Polars is several times quicker with a format of fixed width.
        fraction = {(19,): "", (23,): ".%3f", (26,): ".%6f"}.get(tuple(text.str.len_bytes().unique()), "%.f")
        form = f"%Y-%m-%d{between}%H:%M:%S{fraction}"
        return _in_zone(text.str.to_datetime(form, time_unit="us", strict=False, cache=False), zone)
    parts = text.str.to_lowercase().str.extract_groups(MOMENT).struct.unnest()
    hour, half, offset = pl.col("hour").cast(pl.Int64), pl.col("half"), pl.col("offset")
    minute = pl.col("minute").cast(pl.Int64)
    second = pl.col("second").str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    valid = ((hour < pl.when(half.is_null()).then(24).otherwise(13)) & (minute < 60) & (second < 61)).fill_null(True)
    digits = offset.str.replace_all("[^0-9]", "").str.pad_end(4, "0").cast(pl.Int64)
    ahead = (digits // 100 * 60 + digits % 100) * pl.when(offset.str.starts_with("-")).then(-1).otherwise(1)
    clock = pl.duration(minutes=(hours * 60 + minute).fill_null(0), microseconds=(second * 1e6).round().cast(pl.Int64))
    wall = pl.when(valid).then(pl.lit(_dates(table, text, parts["date"])).cast(pl.Datetime("us")) + clock)
    times = parts.select(local=wall, utc=(wall - pl.duration(minutes=ahead)).dt.replace_time_zone("UTC"))
    return _in_zone(times["utc"], zone).fill_null(_in_zone(times["local"], zone))


def _dates(table: Table, text: pl.Series, spelled: pl.Series) -> pl.Series:
    """A log has few distinct days, so each spelling is worked out once."""
    spellings = spelled.unique().drop_nulls()
    fields = spellings.str.extract_all("[0-9]+|[a-z]+").to_list()

    def read(day_first: bool) -> pl.Series:
        days = pl.Series([_date(three, day_first) for three in fields], dtype=pl.Date)
        return spelled.replace_strict(spellings, days, default=None, return_dtype=pl.Date)

    if not fields:
        table.refuse(spelled.is_null(), text, _NOT_A_TIME)
    day_first, month_first = read(True), read(False)
    if table.spelling.day_first is None:
        if (day_first.is_null() != month_first.is_null()).any():
            table.spelling.day_first = day_first.count() >= month_first.count()
        elif (differ := day_first != month_first).any():
            rule = "may have the day or the month first. Set `day_first` (--day-first or --month-first)."
            table.refuse(differ, text, rule, Unsettled)
    chosen, other = (day_first, month_first) if table.spelling.day_first else (month_first, day_first)
    order = "day" if table.spelling.day_first else "month"
    rule = f"is not a date with the {order} first, as the others are read. Correct it, or set `day_first`."
    table.forbid(chosen.is_null() & other.is_not_null(), text, rule)
    return chosen


def _date(fields: list[str], day_first: bool) -> date | None:
    first, second, third = fields
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif second.isalpha() or (day_first and first.isdigit()):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return date(int(year) + (2000 if len(year) == 2 else 0), number, int(day))
    except ValueError:
        return None
