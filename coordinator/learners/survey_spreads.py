"""What a noised histogram says about one column."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from shared.arrays import Floats

ZERO = 1e-40  # the cell (−ZERO, 0] holds the exact zeros, which many columns are full of
NARROWEST = 1e-20


@dataclass(frozen=True)
class Frequencies:
    """A category or boolean: the share of all units with each code, and the share that is blank."""

    shares: Floats
    blank: float
    noise: float

    @classmethod
    def read(cls, released: Floats, noise: float) -> Frequencies:
        """Cells that noise alone could have filled count as empty."""
        shares = np.where(released > noise * _bar(len(released)), np.minimum(released, 1.0), 0.0)
        return cls(shares[:-1], float(shares[-1]), noise)


@dataclass(frozen=True)
class Distribution:
    """A number: of the values that are not blank, the share at or below each edge. It rises from 0 to 1."""

    edges: Floats
    below: Floats
    blank: float
    noise: float  # in one cell's share of all units

    @classmethod
    def locate(cls, edges: Floats, released: Floats, noise: float) -> Distribution:
        """From the wide public grid, most of whose cells are empty."""
        cells = np.minimum(released[1:-2], 1.0)
        cells[[0, -1]] += np.clip(released[[0, -2]] - 4 * noise, 0.0, 1.0)
        # One false cell far from the rest would ruin the scale, so the bar is high; but zeros are common.
        kept = cells > noise * np.where(edges[1:] == 0, 2.5, _bar(len(cells)) + 0.8)
        kept[np.convolve(cells, [0.5, 1, 0.5], "same").argmax()] = True
        for _ in range(3):  # beside a full cell, far less evidence will do
            kept |= (np.convolve(kept, [1, 1, 1], "same") > 0) & (cells > 1.2 * noise)
        below = np.append(0.0, np.cumsum(np.maximum(cells, 1e-12) * kept))
        return cls(edges, below / below[-1], _blank(released, noise), noise)

    def refined(self, edges: Floats, released: Floats, noise: float) -> Distribution:
        """From a histogram on `finer_edges`. What lies beyond the outer edges is counted in the outer cells."""
        blank = _blank(released, noise)
        if blank > 1 - 3 * noise - 1e-9:
            return self
        cells = np.clip(released[:-1], -1.0, 1.0)
        cells += (1 - blank - cells.sum()) / len(cells)  # the total is known, which halves the drift of running sums
        running = np.cumsum(cells)[:-1] / (1 - blank)
        below = (np.maximum.accumulate(running) + np.minimum.accumulate(running[::-1])[::-1]) / 2
        below[[0, -1]] = 0.0, 1.0
        return Distribution(edges, np.clip(below, 0.0, 1.0), blank, noise)

    def quantiles(self, levels: ArrayLike) -> Floats:
        """Values are taken to be spread evenly within a cell."""
        wanted = np.clip(np.asarray(levels, dtype=np.float64), 1e-12, 1 - 1e-12)
        upper = np.searchsorted(self.below, wanted)
        within = (wanted - self.below[upper - 1]) / (self.below[upper] - self.below[upper - 1])
        values = self.edges[upper - 1] + within * (self.edges[upper] - self.edges[upper - 1])
        return np.where(np.abs(values) <= ZERO, 0.0, values)

    def knots(self, count: int, tail: float) -> Floats:
        """Up to `count` quantiles from `tail` to 1 − `tail`, evenly spaced in normal scores: dense in the tails."""
        normal = NormalDist()
        scores = np.linspace(1, -1, count) * normal.inv_cdf(tail)
        return np.unique(self.quantiles([normal.cdf(score) for score in scores]))

    def snapped(self, values: Floats) -> Floats:
        """The upper edges of the cells that hold `values`, once each."""
        return np.asarray(np.unique(self.edges[np.minimum(np.searchsorted(self.edges, values), len(self.edges) - 1)]))

    def finer_edges(self, cells: int) -> Floats:
        """The old edges of full cells stay: small counts sit exactly on them."""
        full = self.edges[1:][np.diff(self.below) > 2 * self.noise + 0.5 / cells]
        edges = np.concatenate([self.knots(cells + 1, 0.25 / cells**1.5), self.quantiles([0, 1]), full])
        return np.unique(np.append(edges, -ZERO) if (edges == 0).any() else edges)

    @property
    def centre(self) -> float:
        return float(self.quantiles(0.5))

    @property
    def spread(self) -> float:
        """A normal column's standard deviation, from the central 80%; from further out where that is one value."""
        for tail in (0.1, 0.02, 0.002, 0.0):
            if (width := float(np.ptp(self.quantiles([tail, 1 - tail])))) > NARROWEST:
                return width / 2.56
        return 1.0


def public_edges(octaves: int) -> Floats:
    """Zero, and ± every `octaves`-th power of two from about a billionth to about 10¹⁸."""
    powers = 2.0 ** np.arange(-30, 61, octaves)
    return np.concatenate([-powers[::-1], [-ZERO, 0.0], powers])


def _bar(cells: int) -> float:
    """So many standard deviations that, most of the time, none of `cells` empty cells gets there."""
    return math.sqrt(2 * math.log(cells)) + 0.3


def _blank(released: Floats, noise: float) -> float:
    return min(float(released[-1]), 1.0) if released[-1] > 3 * noise else 0.0
