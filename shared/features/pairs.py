"""Entries of one account that share a counterparty."""

from collections.abc import Sequence

import numpy as np

from shared.arrays import Flags, Integers
from shared.features.spans import DAY, NOBODY, Span, keys_of, rows_since, stable_order, totals_before


class Pairs:
    """For each window and moment: its `named` entries, which have a counterparty; how many of these are `repeats` of
    an earlier one's; and how many pairs of them are `alike`.

    Of the pairs that a window could hold, it holds those that closed before its end, less those that opened before its
    start. Counting only neighbouring pairs gives the entries that are repeats.
    """

    def __init__(self, windows: Span, lengths: Sequence[int]) -> None:
        self._chosen = windows.entries.counterparty != NOBODY
        span = windows.among(self._chosen)
        _, others = np.unique(span.entries.counterparty, return_inverse=True)
        self._order = order = stable_order(others)  # by counterparty, account and time
        changes = np.diff(others[order], prepend=0) | np.diff(span.entries.account[order], prepend=0)
        self._keys = keys_of(np.cumsum(changes != 0), span.entries.time[order])
        counts = [self._within(days, start, span.end) for days, start in zip(lengths, span.start, strict=True)]
        self.named: Integers = span.count
        self.repeats: Integers = np.array([repeats for repeats, _ in counts])
        self.alike: Integers = np.array([alike for _, alike in counts])

    def firsts(self) -> Flags:
        """Which of the windows' entries have a counterparty, and none with it at an earlier time."""
        opens = np.diff(self._keys.real, prepend=-1) != 0
        first = np.maximum.accumulate(np.arange(len(opens)) * opens)
        firsts: Flags = np.zeros_like(self._chosen)
        firsts[np.flatnonzero(self._chosen)[self._order]] = self._keys == self._keys[first]
        return firsts

    def _within(self, days: int, start: Integers, end: Integers) -> tuple[Integers, Integers]:
        steps, places = np.diff(self._keys), np.arange(len(self._keys))
        later = np.flatnonzero((steps.real == 0) & (steps.imag <= days * DAY)) + 1
        reach = places.copy()
        reach[later] = rows_since(self._keys, self._keys[later], days)
        closed, opened = np.empty_like(places), np.empty_like(places)
        closed[self._order] = places - reach
        opened[self._order] = np.cumsum(np.bincount(reach, minlength=len(places))) - places - 1
        repeats = totals_before(closed > 0)[end] - totals_before(opened > 0)[start]
        return repeats, totals_before(closed)[end] - totals_before(opened)[start]
