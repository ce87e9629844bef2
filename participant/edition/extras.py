"""The columns that only the bank's report reads."""

import polars as pl

from participant.edition.options import ReportOptions
from participant.tables.cells import as_text
from participant.tables.numbers import read_numbers
from participant.tables.table import Table
from participant.tables.times import read_times


def read_extras(table: Table, options: ReportOptions) -> pl.DataFrame:
    """Those of `incumbent`, `value`, `segment` and `time` that the options name. Call it before going online."""
    extras: dict[str, pl.Series] = {}
    if options.incumbent:
        table.column(options.incumbent, "incumbent's score column")
        extras["incumbent"] = read_numbers(table, [options.incumbent])[0].fill_nan(None).fill_null(-float("inf"))
    if options.value:
        cells = table.column(options.value, "value column")
        extras["value"] = read_numbers(table, [options.value])[0].fill_nan(None).fill_null(0.0).abs()
        table.forbid(extras["value"] > 1e30, cells, "is too large to be money. Correct it, or leave it blank.")
    if options.segment:
        extras["segment"] = as_text(table, table.verbatim(options.segment, "segment column")).fill_null("(blank)")
    if options.time:
        extras["time"] = read_times(table, options.time, "UTC", options.time_unit)
    return pl.DataFrame(extras)
