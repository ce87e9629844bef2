"""Bound what any one unit adds to a sum. Every query is clipped here and nowhere else."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from participant.privacy.block import Block
from shared.arrays import Floats


@dataclass(frozen=True)
class Contributions:
    """The vectors of a block's units, without building them: their norms, and a way to add them up.

    `norms[u]` is at least the L2 norm of unit u's whole vector, and `total(factors)` is the sum of `factors[u]` times
    that vector. A vector depends on its own unit's rows and on public values alone. A factor of 0 must remove the
    unit entirely, so a query keeps infinities and NaN out of whatever it multiplies by the factors.
    """

    norms: Floats
    total: Callable[[Floats], Floats]

    @classmethod
    def of_rows(cls, block: Block, row_norms: Floats, total: Callable[[Floats], Floats]) -> Contributions:
        """From norms and factors by row. By the triangle inequality, the sum of a unit's row norms bounds its norm."""
        return cls(block.by_unit(row_norms), lambda factors: total(block.by_row(factors)))


@dataclass(frozen=True)
class BoundedSum:
    """A query, ready to run."""

    contribute: Callable[[Block], Contributions]
    bound: float
    length: int


def clipped_sum(query: BoundedSum, blocks: Iterable[Block]) -> Floats:
    """Adding or removing a unit moves this by at most `query.bound`. A unit whose norm is not finite counts as zero."""
    total = np.zeros(query.length)
    # Overflow is expected of extreme records, and a warning about it would depend on them.
    with np.errstate(all="ignore"):
        for block in blocks:
            if block.rows:
                contributions = query.contribute(block)
                norms = contributions.norms
                factors = np.where(norms > query.bound, query.bound / norms, 1.0)
                total += contributions.total(np.where(np.isfinite(norms), factors, 0.0))
    return total


def clip(vector: Floats, bound: float) -> Floats:
    """One vector brought within `bound`, or zero if it is not finite."""
    with np.errstate(all="ignore"):
        norm = float(np.linalg.norm(vector))
    if not np.isfinite(norm):
        return np.zeros_like(vector)
    return vector * (bound / norm) if norm > bound else vector
