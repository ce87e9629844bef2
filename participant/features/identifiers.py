"""Accounts and counterparties as numbers. A log names each many times, so what a spelling stands for is cached."""

import secrets
from abc import ABC, abstractmethod
from collections import defaultdict
from dataclasses import replace
from threading import Lock

import numpy as np
import polars as pl

from participant.tables import Table
from participant.tables.cells import as_text, forbid_nameless, optional_identifiers
from shared.arrays import Integers
from shared.features.spans import NOBODY

FEWEST_SLOTS, MOST_SLOTS = 2**18, 2**24


class _Cache(ABC):
    """One hash picks a spelling's slot, and another says whether the slot is its own.

    Together they have 82 bits or more, under seeds that nobody knows. Polars' table of text takes ten times as long.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        # Each type has seeds of its own, as the same bits mean another identifier in another type.
        self._hashes: dict[pl.DataType, list[pl.Expr]] = defaultdict(
            lambda: [pl.first().hash(secrets.randbits(63)).alias(name) for name in ("place", "check")]
        )
        self._slots, self._misses = np.zeros((FEWEST_SLOTS, 2), np.intp), 0

    def numbers(self, table: Table, cells: pl.Series) -> Integers:
        """Equal numbers for equal identifiers, and NOBODY for a blank."""
        spellings = cells if cells.dtype == pl.String or cells.dtype.is_numeric() else as_text(table, cells)
        hashes = spellings.to_frame().lazy().select(self._hashes[spellings.dtype]).collect(engine="in-memory")
        places, checks = (column.to_numpy().view(np.intp) for column in hashes)
        with self._lock:
            kept, numbers = self._slots.take(places & (len(self._slots) - 1), axis=0).T
        if len(rows := np.flatnonzero(kept != checks)):
            missed = replace(table, frame=cells.to_frame()).take(rows)
            numbers[rows] = found = self._read(missed, missed.frame.to_series())
            self._keep(places[rows], checks[rows], found)
        return np.asarray(numbers)

    @abstractmethod
    def _read(self, table: Table, cells: pl.Series) -> Integers: ...

    def _keep(self, places: Integers, checks: Integers, numbers: Integers) -> None:
        with self._lock:
            self._misses += len(places)
            while len(self._slots) < min(4 * self._misses, MOST_SLOTS):
                self._slots = np.tile(self._slots, (2, 1))  # a spelling's new slot is one of the copies of its old one
            self._slots[places & (len(self._slots) - 1)] = np.column_stack([checks, numbers])


class Counterparties(_Cache):
    """They are only compared within one statement, where 63 bits tell any two apart. Threads may share this."""

    def _read(self, table: Table, cells: pl.Series) -> Integers:
        names = optional_identifiers(table, cells)
        return np.where(names.is_null().to_numpy(), NOBODY, names.hash().to_numpy().view(np.intp) | 1)


class Accounts(_Cache):
    """They are numbered as they first appear."""

    def __init__(self) -> None:
        super().__init__()
        self.count = NOBODY + 1  # every number so far is below this
        # Polars forgets its codes once no series uses them, so this is a series and not only a type.
        self._names = pl.Series([], dtype=pl.Categorical(pl.Categories.random()))
        self._found: list[pl.DataFrame] = []

    def required(self, table: Table, column: str) -> Integers:
        cells = table.verbatim(column, "account column")
        numbers = self.numbers(table, cells)
        forbid_nameless(table, pl.Series(numbers == NOBODY), cells, "account")
        return numbers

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
