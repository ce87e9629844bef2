"""Finding the header among a sheet's first rows, and telling rows of data from rows that are not."""

from collections.abc import Sequence

import polars as pl

from participant.tables.table import Table
from shared.errors import DataError
from shared.schema import fold

ROWS_SEARCHED = 50
_TOTAL = r"(?i)^\s*((grand |sub-?)?totals?|sum|summe|gesamt|合计|总计|合計|總計)\s*:?\s*$"


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is about as full as the table: titles and export details above it are narrower."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    # The second fullest, so that one ragged row does not set the standard.
    full = sorted(filled)[-2:][0]
    for index, (row, count) in enumerate(zip(rows, filled, strict=True)):
        unnamed_index = count > 0 and not row[0].strip()
        if count and 3 * (count + unnamed_index) > 2 * full:
            return index
    return 0


def column_names(header: Sequence[str], place: str) -> list[str]:
    names = [" ".join(cell.split()) or f"Unnamed: {index}" for index, cell in enumerate(header)]
    seen: dict[str, int] = {}
    for number, name in enumerate(names, start=1):
        if (first := seen.setdefault(fold(name), number)) != number:
            raise DataError(
                f"{place}: columns {first} and {number} are both named {name[:60]!r}. Rename or remove one; "
                "if this is not the header, say where it is with `header_line` (--header-line)."
            )
    return names


def is_empty_row() -> pl.Expr:
    return pl.all_horizontal(pl.all().cast(pl.String).str.strip_chars().fill_null("") == "")


def forbid_non_data(table: Table) -> None:
    """A second header or a row of totals would otherwise pass for a record."""
    named = [cells for cells in table.frame if not cells.name.startswith("Unnamed: ")][:2]
    if len(named) == 2 and all(cells.dtype == pl.String for cells in named):
        first, second = (cells.str.strip_chars(" \ufeff") == cells.name for cells in named)
        table.forbid(first & second, named[0], "repeats the header. Remove the line, or keep the parts in a folder.")
    if len(table) > 1:
        last = table.frame.row(-1)
        opening = next((index for index, cell in enumerate(last) if cell), 0)
        cells = table.frame.to_series(opening)
        if cells.dtype == pl.String and cells.tail(1).str.contains(_TOTAL).any():
            totals = cells.str.contains(_TOTAL)
            if totals.sum() == 1:  # otherwise it is one of the column's ordinary values
                table.refuse(totals, cells, "starts a row of totals, which is not a record. Remove the row.")
