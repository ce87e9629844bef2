"""Accounts as numbers. A log names each account many times, so what a spelling stands for is cached."""

import secrets

import numpy as np
import polars as pl

from participant.tables import Table
from participant.tables.cells import as_text, forbid_nameless, optional_identifiers
from shared.arrays import Integers

NOBODY = 0
FEWEST_SLOTS, MOST_SLOTS = 2**18, 2**24
_SLOT = np.dtype([("check", "u8"), ("number", "i8")])


class Accounts:
    """One hash picks a spelling's slot in the cache, and another says whether the slot is its own.

    Together they have over 80 bits, under seeds that nobody knows. Polars' own table of text takes ten times as long.
    """

    def __init__(self) -> None:
        self.count = NOBODY + 1  # every number so far is below this
        # Polars forgets its codes once no series uses them, so this is a series and not only a type.
        self._names = pl.Series([], dtype=pl.Categorical(pl.Categories.random()))
        self._found: list[pl.DataFrame] = []
        self._seeds = secrets.randbits(63), secrets.randbits(63)
        self._cache = np.zeros(FEWEST_SLOTS, _SLOT)

    def required(self, table: Table, column: str) -> Integers:
        cells = table.verbatim(column, "account column")
        numbers = self.optional(table, cells)
        forbid_nameless(table, pl.Series(numbers == NOBODY), cells, "account")
        return numbers

    def optional(self, table: Table, cells: pl.Series) -> Integers:
        """Equal numbers for equal identifiers, and NOBODY for a blank."""
        if len(self._cache) < min(4 * self.count, MOST_SLOTS):
            self._cache = np.zeros(min(8 * len(self._cache), MOST_SLOTS), _SLOT)
        spellings = cells if cells.dtype in (pl.String, pl.Int64) else as_text(table, cells)
        places, checks = (spellings.hash(seed).to_numpy() for seed in self._seeds)
        places = (places & np.uint64(len(self._cache) - 1)).astype(np.intp)
        slots = self._cache.take(places)
        if len(rows := np.flatnonzero(slots["check"] != checks)):
            slots["check"][rows], slots["number"][rows] = checks[rows], self._read(table.take(rows), cells.gather(rows))
            self._cache.put(places[rows], slots.take(rows))
        return np.array(slots["number"], dtype=np.intp)

    def listing(self) -> pl.DataFrame:
        """Each account's `number`, its `name`, and how it was first `spelled`."""
        return pl.concat(self._found)

    def _read(self, table: Table, cells: pl.Series) -> Integers:
        names = optional_identifiers(table, cells)
        numbers = (names.cast(self._names.dtype).to_physical().cast(pl.Int64) + 1).fill_null(NOBODY)
        new = (numbers >= self.count) & numbers.is_first_distinct()
        found = {"number": numbers.filter(new), "name": names.filter(new), "spelled": as_text(table, cells.filter(new))}
        self._found.append(pl.DataFrame(found))
        self.count = int(numbers.to_numpy().max(initial=self.count - 1)) + 1
        return np.asarray(numbers.to_numpy(), dtype=np.intp)
