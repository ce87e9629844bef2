"""Boosting with privacy off: each leaf takes the split that gains most, from exact histograms.

A level of a tree takes a round, so several trees grow side by side, each on its own draw of inputs and thresholds.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from coordinator.learners.learner import Context, Stage, measure
from coordinator.learners.survey import Survey
from coordinator.learners.survey_spreads import Distribution
from shared.arrays import Floats
from shared.models.tree import BEYOND, Split, Tree
from shared.models.trees import TreeModel
from shared.queries.histogram import Cells
from shared.queries.trees import Cuts, SplitHistograms

ROUNDS = 48
DEPTH = 4
SIDE_BY_SIDE = 5
RATE = 0.7  # for the mean of the trees that grew together
INPUT_SHARE = 0.3
THRESHOLDS = 12
MOST_INPUTS, MOST_CELLS = 64, 1200  # for one tree; they keep a release within its limit
LONGEST_STEP = 3.0
LEAST_GAIN = 0.1


def boost_greedily(context: Context, found: Survey, model: TreeModel) -> Stage[TreeModel]:
    rounds = context.options.rounds or ROUNDS
    for first in range(0, rounds, DEPTH):
        cuts = tuple(_draw_cuts(context, found) for _ in range(SIDE_BY_SIDE))
        growing = [Tree(splits=(), values=(0.0,))] * SIDE_BY_SIDE
        for _ in range(min(DEPTH, rounds - first)):
            query = SplitHistograms(model=model, probes=tuple(growing), cuts=cuts, fraud_rate=found.fraud_rate)
            request = context.request(query, "training", (1 - found.spent) / rounds)
            histograms = query.split((yield measure("training", splits=request))["splits"].mean * found.size)
            growing = [_deepen(model, *each) for each in zip(growing, cuts, histograms, strict=True)]
        model = model.plus(tree.scaled(RATE / SIDE_BY_SIDE) for tree in growing)
        context.propose(model)
    return model


def _draw_cuts(context: Context, found: Survey) -> Cuts:
    columns, normal = context.columns, NormalDist()
    wanted = min(max(math.ceil(INPUT_SHARE * len(columns)), DEPTH), MOST_INPUTS)
    reach = -normal.inv_cdf(min(10 / found.size, 0.02))
    chosen, room = [], MOST_CELLS
    for place in context.random.permutation(len(columns))[:wanted].tolist():
        cells = Cells(input=place)
        if isinstance(spread := found.spreads[place], Distribution):
            # Evenly spaced in normal scores, and so dense in the tails; shifted anew for each tree.
            scores = reach * (2 * (np.arange(THRESHOLDS) + context.random.random()) / THRESHOLDS - 1)
            cells = Cells(input=place, edges=tuple(np.unique(spread.quantiles(list(map(normal.cdf, scores))))))
        if cells.count(columns[place]) <= room:
            chosen.append(cells)
            room -= cells.count(columns[place])
    return Cuts(cells=tuple(chosen))


def _deepen(model: TreeModel, tree: Tree, cuts: Cuts, histograms: Sequence[Floats]) -> Tree:
    """Split each leaf that gains by it. The values are whole Newton steps."""
    tests, passing = zip(*(_tests(model, *each) for each in zip(cuts.cells, histograms, strict=True)), strict=True)
    candidates, passed = [test for each in tests for test in each], np.concatenate(passing, axis=-1)
    totals = np.stack([histogram.sum(axis=-1) for histogram in histograms], axis=-1)
    whole = np.repeat(totals, list(map(len, tests)), axis=-1)
    failed = whole - passed
    gains = (_worth(passed) + _worth(failed) - _worth(whole)).round(6)  # rounded, so that a tie goes to the first

    splits, values = list(tree.splits), _step(totals[..., 0]).tolist()
    for leaf, best in enumerate(gains.argmax(axis=-1).tolist()):
        if gains[leaf, best] > LEAST_GAIN:
            splits.append(candidates[best]._replace(leaf=leaf))
            values[leaf] = float(_step(failed[:, leaf, best]))
            values.append(float(_step(passed[:, leaf, best])))
    return Tree(splits=tuple(splits), values=tuple(values))


def _tests(model: TreeModel, cells: Cells, histogram: Floats) -> tuple[list[Split], Floats]:
    """Every split on one input, and (residuals, variances) × leaves × splits of the rows that pass."""
    column, present, blank = model.inputs[cells.input], histogram[..., :-1], histogram[..., -1:]
    typical = np.array(model.typical[cells.input], dtype=np.float64)
    if column.kind == "category":
        thresholds, passed = np.arange(column.levels, dtype=np.float64), present
        usual = typical == thresholds
    else:
        thresholds = np.append(cells.edges if column.kind == "number" else 0.5, BEYOND)
        passed, usual = present.sum(axis=-1, keepdims=True) - present.cumsum(axis=-1), typical > thresholds
    # First, blanks go the typical value's way. That stands unless the leaf has blanks that say otherwise.
    ways = usual, ~usual
    splits = [Split(0, cells.input, *it) for way in ways for it in zip(thresholds.tolist(), way.tolist(), strict=True)]
    return splits, np.concatenate([passed + blank * way for way in ways], axis=-1)


def _step(sums: Floats) -> Floats:
    return np.asarray(np.clip(sums[0] / _curvature(sums), -LONGEST_STEP, LONGEST_STEP))


def _worth(sums: Floats) -> Floats:
    """Twice the log-likelihood that a leaf gains by its step."""
    step = _step(sums)
    return np.asarray(step * (2 * sums[0] - step * _curvature(sums)))


def _curvature(sums: Floats) -> Floats:
    return np.asarray(np.maximum(sums[1], 0) + 1)
