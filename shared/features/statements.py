"""What a feature is computed from: whole statements, and the moments at which to describe them.

Every span ends just before its moment, and holds only the entries of that moment's account.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shared.arrays import Integers
from shared.features.pairs import Pairs
from shared.features.spans import DAY, HOUR, Entries, Span, rows_since

if TYPE_CHECKING:
    from shared.recipe import Recipe


def window_reach(recipe: Recipe) -> int:
    """How long before a moment an entry can still bear on its windows."""
    return recipe.windows[-1] * DAY + recipe.pass_through_hours * HOUR


@dataclass(frozen=True)
class Statements:
    recipe: Recipe
    entries: Entries
    asked: Entries  # the transactions to describe; of an account, only `account` and `time` mean anything
    asked_rows: Integers  # where those transactions are among `entries`
    hour_of: Callable[[Integers], Integers]  # on the bank's clock

    @cached_property
    def days(self) -> Integers:
        """The length of each window, as a column."""
        return np.array(self.recipe.windows)[:, None]

    @cached_property
    def windows(self) -> Span:
        """A line for each. Their entries go back at least as far as `window_reach`."""
        span = replace(self.past, start=self._window_starts)
        if self.recipe.per == "transaction":
            return span
        # All accounts are described at one moment, so most entries lie in no window.
        return span.among(self.entries.time >= self.asked.time.min() - window_reach(self.recipe))

    @cached_property
    def past(self) -> Span:
        """The recipe's `history`."""
        return Span(self.entries, self._rows_since(self.recipe.history), self._rows_since(0))

    @cached_property
    def before_windows(self) -> Span:
        """The rest of `history`, for each window."""
        return replace(self.past, end=self._window_starts)

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.windows, self.recipe.windows)

    @cached_property
    def _window_starts(self) -> Integers:
        return self._rows_since(self.days)

    def _rows_since(self, days: int | Integers) -> Integers:
        return rows_since(self.entries.keys, self.asked.keys, days)
