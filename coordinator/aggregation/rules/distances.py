"""Rules that judge a bank by its distance from the others."""

import numpy as np

from coordinator.aggregation.panel import TINY, Blend, Panel
from shared.arrays import Floats

NEIGHBOURS = 4
WEISZFELD_STEPS = 30


def geometric_median(panel: Panel) -> Blend:
    """The point with the least total distance to the banks, each counting once."""
    point = panel.median
    for _ in range(WEISZFELD_STEPS):
        distances = np.linalg.norm(panel.values - point, axis=1)
        # Smoothed, or a start that is one of the rows would never be left.
        blend = panel.average(1 / np.maximum(distances, 1e-3 * np.median(distances) + TINY))
        point = blend.mean
    return blend


def multi_krum(panel: Panel) -> Blend:
    """Drop the banks with the largest sum of squared distances to their n − f − 2 nearest."""
    return _drop_worst(
        panel, _nearest(panel, max(len(panel.values) - panel.tolerance - 2, panel.tolerance)).sum(axis=1)
    )


def distance_drop(panel: Panel) -> Blend:
    return _drop_worst(panel, _distance_scores(panel))


def distance_weight(panel: Panel) -> Blend:
    return panel.average(panel.weights / np.maximum(_distance_scores(panel), TINY))


def _distance_scores(panel: Panel) -> Floats:
    """The mean distance to the four nearest banks.

    The neighbours must outnumber a bank's accomplices, or a group could vouch for itself; and an honest bank must
    have that many honest ones. So a large consortium uses more, and a small one fewer.
    """
    count = min(max(NEIGHBOURS, panel.tolerance), len(panel.values) - panel.tolerance - 1)
    return np.asarray(np.sqrt(_nearest(panel, count)).sum(axis=1) / max(count, 1))


def _nearest(panel: Panel, count: int) -> Floats:
    return np.sort(panel.squared_distances, axis=1)[:, 1 : count + 1]


def _drop_worst(panel: Panel, scores: Floats) -> Blend:
    ranks = np.argsort(np.argsort(scores, kind="stable"))
    return panel.average(panel.weights * (ranks < len(scores) - panel.tolerance))
