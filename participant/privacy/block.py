"""Raw records, in pieces small enough for the processor's cache. Nothing in a block may leave the bank."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from participant.privacy.draws import Digests
from shared.arrays import Flags, Floats, Integers

Notes = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Block:
    """Whole units only: a customer's rows are never split over two blocks. It may have no rows."""

    values: Floats  # rows × the run's columns, in Fortran order; NaN is a blank
    labels: Floats  # 1 for fraud, 0 for clean
    digests: Digests  # one per unit
    units: Integers | None = None  # each row's unit, ascending from 0; None where each row is its own unit
    notes: Notes = field(default_factory=dict)  # a number or so for each row, kept even where the block is not
    _remembered: dict[str, tuple[object, Any]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.labels)

    def by_unit(self, per_row: Floats) -> Floats:
        """Add up one number a row into one number a unit."""
        if self.units is None:
            return per_row
        return np.bincount(self.units, per_row, len(self.digests)).astype(np.float64, copy=False)

    def by_row[Array: (Floats, Flags)](self, per_unit: Array) -> Array:
        return per_unit if self.units is None else per_unit[self.units]

    def only(self, chosen: Flags) -> Block:
        """The block of the chosen units."""
        if chosen.all():
            return self
        rows = np.flatnonzero(chosen if self.units is None else chosen[self.units])
        units = None if self.units is None else (np.cumsum(chosen) - 1)[self.units[rows]]
        return Block(np.take(self.values.T, rows, axis=1).T, self.labels[rows], self.digests[chosen], units)

    def remember[T](self, slot: str, key: object, make: Callable[[], T]) -> T:
        """`make()`, kept until the slot is asked for with another key. Rounds reuse a design matrix this way."""
        if slot not in self._remembered or self._remembered[slot][0] != key:
            self._remembered[slot] = key, make()
        return cast(T, self._remembered[slot][1])
