"""The splits that private trees draw from. They come from the released spreads alone, and cost nothing more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coordinator.learners.survey_spreads import Distribution, Frequencies
from shared.arrays import Floats
from shared.models.tree import BEYOND, Split, Tree
from shared.queries.trees import MAX_PROBES
from shared.schema import Column

TAILS = np.array([0.4, 0.25, 0.12, 0.05, 0.02])
# Fraud lies further out than a noised histogram can see, so rungs go on at these multiples of the last one's distance.
STRIDES = np.array([1.25, 1.55, 1.9, 2.4, 3.0, 3.8, 4.8])
RAREST = 0.001


@dataclass(frozen=True)
class Ladder:
    """Ever rarer sets of rows, each inside the last: one tail of a number, or a single category, or the blanks."""

    rungs: tuple[Split, ...]
    shares: Floats  # of all units, on the rare side of each rung
    rare_passes: bool

    @cached_property
    def weights(self) -> Floats:
        weights: Floats = (self.shares + 0.02) ** -0.2
        return weights / float(weights.sum())

    def split_at(self, place: float) -> Split:
        """From the first rung at 0 to the last at 1. Thresholds between the rungs make a sum of trees smooth."""
        thresholds = [rung.threshold for rung in self.rungs]
        middles = np.cumsum(self.weights) - self.weights / 2
        return self.rungs[0]._replace(threshold=float(np.interp(place, middles, thresholds)))

    def probe(self) -> tuple[Tree, float]:
        """A tree whose value rises with each rung that a row climbs and is 0 on average; and that value's variance."""
        stopping = -np.diff(np.concatenate([[1.0], self.shares, [0.0]]))
        heights = np.append(0.0, np.cumsum(self.weights))
        heights -= stopping @ heights
        heights /= (stopping @ heights**2) ** 0.25  # half way to unit variance, or rare sets would take all the clip
        order = 1 if self.rare_passes else -1
        splits = tuple(rung._replace(leaf=leaf) for leaf, rung in enumerate(self.rungs[::order]))
        return Tree(splits=splits, values=tuple(heights[::order])), float(stopping @ heights**2)


def find_ladders(columns: Sequence[Column], spreads: Sequence[Distribution | Frequencies]) -> list[Ladder]:
    ladders: list[Ladder] = []
    for place, (column, spread) in enumerate(zip(columns, spreads, strict=True)):
        ladders += _single(Split(0, place, BEYOND, blank_passes=True), spread.blank)
        if isinstance(spread, Distribution):
            ladders += _tails(place, spread)
        elif column.kind == "boolean":
            ladders += _single(Split(0, place, 0.5), spread.shares[1])
        else:
            codes = np.flatnonzero(spread.shares)
            if len(codes) == 2 and spread.shares.sum() > 0.9:  # each is the other's opposite
                codes = codes[[spread.shares[codes].argmin()]]
            for code in codes:
                ladders += _single(Split(0, place, float(code)), spread.shares[code])
    return sorted(ladders, key=lambda ladder: -ladder.shares[0])[:MAX_PROBES]


def _single(split: Split, passing: float) -> Iterator[Ladder]:
    if (rare := min(passing, 1 - passing)) >= RAREST:
        yield Ladder((split,), np.array([rare]), rare_passes=passing <= 0.5)


def _tails(place: int, spread: Distribution) -> Iterator[Ladder]:
    for side in (1, -1):
        thresholds = np.unique(_thresholds(spread, side))[::side]
        below = np.interp(thresholds, spread.edges, spread.below)
        shares = (1 - spread.blank) * (1 - below if side > 0 else below)
        # A low rung at 0 may hold most rows, and one below 0 holds none of a column of counts or amounts.
        useful = (shares <= 0.5) & ((thresholds >= 0) | (spread.quantiles(0.01) < 0))
        if useful.any() and shares[useful][0] >= RAREST:
            rungs = tuple(Split(0, place, float(it), blank_passes=side < 0) for it in thresholds[useful])
            yield Ladder(rungs, shares[useful], rare_passes=side > 0)


def _thresholds(spread: Distribution, side: int) -> Floats:
    tails = TAILS[: max(np.count_nonzero(2 * spread.noise < TAILS), 1)]
    seen = spread.quantiles(0.5 + side * (0.5 - tails))
    if len(tails) < len(TAILS):
        return seen
    reach = seen[-1] - spread.centre or (spread.quantiles(0.5 + side * (0.5 - RAREST)) - spread.centre) / 4
    # The last two rungs of a normal tail are a fifth of the reach apart. Much closer, and the values end there.
    is_open = seen[-1] == spread.centre or abs(seen[-1] - seen[-2]) > 0.1 * abs(reach)
    return np.append(seen, spread.centre + reach * STRIDES[: None if is_open else 2])
