"""What a rule is given, and what it returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shared.arrays import Floats

# Every bank's sum has the same noise, so a large bank's values are the most precise. A tighter cap wastes them.
CAP_FACTOR = 2.0

TINY = 1e-100  # stands in for a length of 0


def exceeded_by(count: int, values: Floats) -> float:
    """The largest value once `count` are set aside. That many liars cannot raise it above every honest value."""
    return float(np.sort(values)[-count - 1])


@dataclass(frozen=True, eq=False)
class Panel:
    """One named sum of one round, with a row for each bank."""

    values: Floats  # banks × length, per unit of released size
    sizes: Floats  # as claimed
    noise: Floats  # the standard deviation in each of a row's coordinates; 0 with privacy off
    tolerance: int  # fewer than half of the banks
    history: Floats | None = None  # each bank's accumulated pull on this sum, if it was asked for before

    @cached_property
    def weights(self) -> Floats:
        """The sizes, capped at a multiple of one that the dishonest cannot choose."""
        return np.minimum(self.sizes, CAP_FACTOR * exceeded_by(self.tolerance, self.sizes))

    @cached_property
    def median(self) -> Floats:
        # A full sort is vectorised, and several times quicker than `np.median`.
        ordered = np.sort(self.values, axis=0)
        return np.asarray((ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2)

    @cached_property
    def squared_distances(self) -> Floats:
        # About the median, so that neither a shared offset nor one huge row costs the other rows their precision.
        centred = self.values - self.median
        products = centred @ centred.T
        squares = np.diag(products)
        return np.asarray(np.maximum(squares[:, None] + squares - 2 * products, 0.0))

    def average(self, weights: Floats) -> Blend:
        shares = weights / weights.sum()
        return Blend(shares @ self.values, float(np.linalg.norm(shares * self.noise)), shares)


@dataclass(frozen=True)
class Blend:
    mean: Floats
    noise: float  # of each coordinate, taking the shares as given
    shares: Floats  # each bank's part in `mean`; they add up to 1
