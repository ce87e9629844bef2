"""Tables from what a Python program already holds."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from participant.tables.header import column_names
from participant.tables.table import Spelling, Table
from shared.errors import DataError
from shared.schema import fold


def from_frame(frame: Any, name: str = "the frame") -> Table:
    """A Polars or pandas frame. Messages count its rows from 1, whatever its index."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return from_columns(frame.columns, frame.get_columns(), name)
    if not (hasattr(frame, "iloc") and hasattr(frame, "columns")):
        raise DataError(f"{name} is a {type(frame).__name__}. Give a pandas or Polars frame: columns go by name.")
    # Column by column, since Polars' own conversion needs pyarrow for text.
    columns = [
        pl.Series(cells.to_numpy())
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf"
        else cells.astype(object).where(cells.notna(), None).tolist()
        for _, cells in frame.items()
    ]
    return from_columns([str(title) for title in frame.columns], columns, name)


def from_records(records: Sequence[Mapping[str, object]], name: str = "the request") -> Table:
    """Rows as mappings, all with the same keys: a key left out by mistake must not pass for a blank."""
    titles = list(records[0]) if records else []
    keys = [fold(title) for title in titles]
    rows = []
    for number, record in enumerate(records, start=1):
        if record.keys() == records[0].keys():
            rows.append([record[title] for title in titles])
            continue
        folded = {fold(title): value for title, value in record.items()}
        if odd := sorted(folded.keys() ^ set(keys)):
            raise DataError(
                f"{name}: only one of rows 1 and {number} has {odd[0][:60]!r}. "
                "Give every row the same columns, with null for a blank."
            )
        rows.append([folded[key] for key in keys])
    return from_columns(titles, list(zip(*rows, strict=True)), name)


def from_columns(
    titles: Sequence[str],
    columns: Sequence[pl.Series | Sequence[object]],
    name: str,
    spelling: Spelling | None = None,
    first_row: int = 1,
) -> Table:
    names = column_names(titles, name)
    frame = frame_of(names, map(_series, names, columns, strict=True))
    lines = np.arange(first_row, first_row + frame.height)
    return Table(name, frame, lines, (f"{name}, row",), spelling=spelling or Spelling())


def frame_of(names: Sequence[str], columns: Iterable[pl.Series]) -> pl.DataFrame:
    # A list, which Polars takes several times more quickly than a dictionary.
    named = [cells if cells.name == name else cells.alias(name) for name, cells in zip(names, columns, strict=True)]
    return pl.DataFrame(named)


def _series(name: str, values: pl.Series | Sequence[object]) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if set(map(type, values)) <= {float, type(None)}:
        return pl.Series(name, values, dtype=pl.Float64)
    # As text, no value is coerced to the type of its neighbours.
    return pl.Series(name, [None if value is None else str(value) for value in values], dtype=pl.String)
