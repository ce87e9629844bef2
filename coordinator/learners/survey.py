"""The first stage of every run: how many units and frauds there are, and how each column's values are spread.

Nobody is asked for a range. A histogram on a wide public grid finds each number's magnitude, and finer ones follow.
"""

import math
from dataclasses import dataclass

import numpy as np

from coordinator.learners.learner import Context, Stage, measure
from coordinator.learners.survey_spreads import Distribution, Frequencies, public_edges
from shared.accounting import HOLDOUT_SHARE, PART_SHARES, Part
from shared.queries.counts import Counts
from shared.queries.histogram import Cells, Histogram

COUNTS_SHARE = 0.01
MOST_SHARE = 0.025  # for one histogram on all units
SPARE_SHARE = 0.1  # for one histogram on the holdout, whose budget training cannot use
WANTED_NOISE = 0.002  # in a cell's share of the units
TOLERABLE_NOISE = 0.005
ENOUGH_UNITS = 10_000
MOST_CELLS = 128


@dataclass(frozen=True)
class Survey:
    size: float  # released units, of all banks and both parts
    fraud_rate: float  # strictly between 0 and 1
    sizes: dict[str, float]  # by bank
    unit_noise: float  # in units: the noise in an aggregate sum of bound 1 that spends the whole budget; 0 if none
    spreads: tuple[Distribution | Frequencies, ...]  # by column
    part: Part  # where the histograms were taken
    spent: float  # the share of the training budget that is gone
    holdout_spent: float

    @property
    def frauds(self) -> float:
        return self.size * self.fraud_rate


@dataclass(frozen=True)
class Binning:
    """Where histograms are taken, the share that each spends, and the noise that this leaves in a cell."""

    part: Part
    share: float
    noise: float

    @classmethod
    def choose(cls, size: float, unit_noise: float, columns: int) -> Binning:
        def noise(part: Part, share: float) -> float:
            return unit_noise * math.sqrt(columns / share) / (size * PART_SHARES[part])

        if size * HOLDOUT_SHARE >= ENOUGH_UNITS and noise("holdout", SPARE_SHARE) <= TOLERABLE_NOISE:
            return cls("holdout", SPARE_SHARE, noise("holdout", SPARE_SHARE))
        share = min(max((noise("all", 1.0) / WANTED_NOISE) ** 2, 0.005), MOST_SHARE)
        return cls("all", share, noise("all", share))

    @property
    def cells(self) -> int:
        """So many that a typical one holds eight times its noise."""
        return int(np.clip(0.12 / max(self.noise, 1e-9), 6, MOST_CELLS))


def survey(context: Context) -> Stage[Survey]:
    counted = yield measure("counts", counts=context.request(Counts(), "all", COUNTS_SHARE))
    size, counts = counted.size, counted["counts"]
    unit_noise = counts.noise * size * math.sqrt(COUNTS_SHARE / context.sharers)
    # A count lost in its noise says only that fraud is rarer than the noise.
    least = min(max(counts.noise / 2, 0.5 / size), 0.25)
    fraud_rate = float(np.clip(counts.mean[1] / max(float(counts.mean.sum()), 1e-9), least, 1 - least))

    binning = Binning.choose(size, unit_noise, len(context.columns))
    spreads = yield from _locate(context, binning)
    shares = binning.share
    numbers = [place for place, spread in enumerate(spreads) if isinstance(spread, Distribution)]
    for _ in range(2):
        if numbers:
            share = binning.share * len(numbers) / len(spreads)  # fewer columns, so the same noise for less
            numbers = yield from _refine(context, binning, share, spreads, numbers)
            shares += share
    return Survey(
        size=size,
        fraud_rate=fraud_rate,
        sizes={bank: reading.size for bank, reading in counted.readings.items()},
        unit_noise=unit_noise,
        spreads=tuple(spreads),
        part=binning.part,
        spent=COUNTS_SHARE + (shares if binning.part == "all" else 0.0),
        holdout_spent=COUNTS_SHARE + shares,
    )


def _locate(context: Context, binning: Binning) -> Stage[list[Distribution | Frequencies]]:
    # Wider cells are fuller, and so show through more noise.
    edges = public_edges(1 if binning.noise < 0.01 else 2 if binning.noise < 0.04 else 3)
    cells = tuple(
        Cells(input=place, edges=tuple(edges) if column.kind == "number" else ())
        for place, column in enumerate(context.columns)
    )
    query = Histogram(inputs=context.columns, cells=cells)
    released = (yield measure("bins", cells=context.request(query, binning.part, binning.share)))["cells"]
    found: list[Distribution | Frequencies] = []
    for column, shares in zip(context.columns, query.split(released.mean), strict=True):
        if column.kind == "number":
            found.append(Distribution.locate(edges, shares, released.noise))
        else:
            found.append(Frequencies.read(shares, released.noise))
    return found


def _refine(
    context: Context, binning: Binning, share: float, spreads: list[Distribution | Frequencies], places: list[int]
) -> Stage[list[int]]:
    """Update `spreads`. Returns the columns that are still crowded into a cell, as years and timestamps are."""
    coarse = {place: spread for place in places if isinstance(spread := spreads[place], Distribution)}
    edges = {place: spread.finer_edges(binning.cells) for place, spread in coarse.items()}
    query = Histogram(inputs=context.columns, cells=tuple(Cells(input=at, edges=tuple(edges[at])) for at in places))
    released = (yield measure("bins", cells=context.request(query, binning.part, share)))["cells"]
    crowded = []
    for place, shares in zip(places, query.split(released.mean), strict=True):
        spreads[place] = finer = coarse[place].refined(edges[place], shares, released.noise)
        if finer.spread < coarse[place].spread / 3:
            crowded.append(place)
    return crowded
