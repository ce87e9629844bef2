"""Counts and sums over spans of time on accounts' statements.

Entries are sorted by account and time, so a span of time is a range of rows, found by binary search, and a total over
it is the difference of two running totals. These are integers, hence exact: no account's amounts can reach another's
features, even through rounding.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from shared.arrays import Flags, Floats, Integers

HOUR = 3_600_000_000  # microseconds
DAY = 24 * HOUR
MILLIONTHS = 1_000_000
NOBODY = 0
_CARRY = 2.0**34  # money is added up in two parts, as its total may not fit in one integer

# An owner and a time in one number: numpy orders complex numbers by their real part first.
# The time is exact to the microsecond until the year 2255.
Keys = NDArray[np.complex128]


@dataclass(frozen=True)
class Entries:
    """Lines of statements, by account and then time. At one moment, money comes in before it goes out."""

    account: Integers
    time: Integers  # in microseconds
    counterparty: Integers  # equal for equal names, and NOBODY for cash
    amount: Floats  # never negative
    inflow: Flags

    def take(self, rows: Integers) -> Entries:
        return Entries(*(getattr(self, field.name).take(rows) for field in fields(self)))

    @cached_property
    def keys(self) -> Keys:
        return keys_of(self.account, self.time)

    @cached_property
    def money(self) -> Floats:
        """The amounts in whole millionths."""
        return np.rint(self.amount * MILLIONTHS)

    @cached_property
    def money_parts(self) -> Integers:
        high = np.floor(self.money / _CARRY)
        return np.array([high, self.money - high * _CARRY], dtype=np.int64)


@dataclass(frozen=True)
class Span:
    """For each moment, the rows of `entries` from `start` until `end`. Of windows, there is a line for each."""

    entries: Entries
    start: Integers
    end: Integers

    @cached_property
    def count(self) -> Integers:
        return self.end - self.start

    @cached_property
    def turnover(self) -> Floats:
        return self.money(True)

    @cached_property
    def money_out(self) -> Floats:
        return self.money(~self.entries.inflow)

    def total(self, values: Integers | Flags) -> Integers:
        """Of one value for each entry. Should the running total wrap around, its differences are still right."""
        before = totals_before(values)
        return before.take(self.end) - before.take(self.start)

    def share(self, chosen: Flags) -> Floats:
        return ratio(self.total(chosen), self.count)

    def money(self, chosen: Flags | bool) -> Floats:
        """In millionths."""
        high, low = map(self.total, self.entries.money_parts * chosen)
        return high * _CARRY + low

    def among(self, chosen: Flags) -> Span:
        """The same spans of time, with only some of the entries."""
        before = totals_before(chosen)
        return Span(self.entries.take(np.flatnonzero(chosen)), before.take(self.start), before.take(self.end))


def keys_of(owners: Integers, time: Integers) -> Keys:
    keys = np.empty(len(time), np.complex128)
    keys.real, keys.imag = owners, time
    return keys


def rows_since(keys: Keys, moments: Keys, days: int | Integers) -> Integers:
    """For each moment, its owner's first row that is no more than so many days before it."""
    return keys.searchsorted(moments - 1j * days * DAY)


def stable_order(codes: Integers) -> Integers:
    """A stable `argsort`. Where a code and its place fit in one number, sorting those is several times quicker."""
    shift = len(codes).bit_length()
    if not len(codes) or (int(codes.max()) - int(least := codes.min())).bit_length() + shift > 63:
        return codes.argsort(kind="stable")
    packed: Integers = np.subtract(codes, least, dtype=np.intp)
    packed <<= shift
    packed |= np.arange(len(codes))
    packed.sort()
    packed &= (1 << shift) - 1
    return packed


def totals_before(values: Integers | Flags) -> Integers:
    return np.cumulative_sum(values, dtype=np.int64, include_initial=True)


def ratio(part: Floats | Integers, whole: Floats | Integers) -> Floats:
    """A part of nothing is nothing too, so this gives NaN."""
    with np.errstate(invalid="ignore"):
        return np.asarray(part / whole)
