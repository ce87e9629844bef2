"""Accounts as numbers. A log names each account many times, so each spelling is read only once."""

import numpy as np
import polars as pl

from participant.tables import Table
from participant.tables.cells import as_text, forbid_nameless, optional_identifiers
from shared.arrays import Integers

NOBODY = 0
_UNREAD = -1


class Accounts:
    def __init__(self) -> None:
        # Polars forgets its codes once no series uses them, so these are series and not only types.
        self._spellings, self._names = (pl.Series([], dtype=pl.Categorical(pl.Categories.random())) for _ in range(2))
        self._by_spelling = np.array([NOBODY], dtype=np.int32)
        self._found: list[pl.DataFrame] = []

    @property
    def count(self) -> int:
        """Every number so far is below this."""
        return int(self._by_spelling.max()) + 1

    def required(self, table: Table, column: str) -> Integers:
        cells = table.verbatim(column, "account column")
        numbers = self.optional(table, cells)
        forbid_nameless(table, pl.Series(numbers == NOBODY), cells, "account")
        return numbers

    def optional(self, table: Table, cells: pl.Series) -> Integers:
        """Equal numbers for equal identifiers, and NOBODY for a blank."""
        codes = _codes(cells if cells.dtype == pl.String else as_text(table, cells), self._spellings)
        if (more := codes.max(initial=0) + 1 - len(self._by_spelling)) > 0:
            self._by_spelling = np.pad(self._by_spelling, (0, more), constant_values=_UNREAD)
        unread = np.flatnonzero(self._by_spelling[codes] == _UNREAD)
        if len(unread):
            rows = unread[pl.Series(codes[unread]).arg_unique().to_numpy()]
            names = optional_identifiers(table.take(rows), spelled := cells.gather(rows))
            self._by_spelling[codes[rows]] = numbers = _codes(names, self._names)
            self._found.append(pl.DataFrame({"number": numbers, "name": names, "spelled": as_text(table, spelled)}))
        return self._by_spelling[codes].astype(np.intp)

    def listing(self) -> pl.DataFrame:
        """Each account's `number`, its `name`, and how it was first `spelled`."""
        return pl.concat(self._found).drop_nulls("name").unique("number", keep="first")


def _codes(text: pl.Series, known: pl.Series) -> Integers:
    return (text.cast(known.dtype).to_physical() + 1).fill_null(NOBODY).to_numpy().astype(np.intp)
