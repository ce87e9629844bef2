"""Exact rankings of a bank's own rows."""

import numpy as np

from shared.arrays import Flags, Floats, Integers
from shared.metrics import Ranking

DRAWS = 200


def fraud_scores(scores: Floats, labels: Flags) -> Floats:
    """The scores that frauds have, highest first. No other threshold can be the best at anything."""
    return np.unique(scores[labels])[::-1]


def rank(scores: Floats, labels: Flags, weights: Floats | None = None) -> Ranking:
    """Two bins for each of `fraud_scores`, the rows just above it and the rows at it; then one for the rest.

    `weights` is … × frauds, and says how many times each fraud counts in each draw of a bootstrap.
    """
    levels, order = fraud_scores(scores, labels), np.argsort(-scores[labels])

    def reaching(chosen: Flags) -> Integers:
        ordered = np.sort(scores[chosen])
        below = np.column_stack([np.searchsorted(ordered, levels, "right"), np.searchsorted(ordered, levels, "left")])
        return np.asarray(len(ordered) - np.append(below, 0))

    weights = np.ones(len(order)) if weights is None else weights
    fraud = np.cumulative_sum(weights[..., order], axis=-1, include_initial=True)[..., reaching(labels)]
    return Ranking(reaching(~labels).astype(np.float64), fraud)


def resamples(units: Integers) -> Floats:
    """Draws × frauds. The first draw is the frauds as they are. One customer's frauds come and go together."""
    distinct, owners = np.unique(units, return_inverse=True)
    weights = np.random.default_rng(0).poisson(1.0, (DRAWS + 1, len(distinct))).astype(np.float64)
    weights[0] = 1.0
    weights[~weights.any(axis=1)] = 1.0  # a draw with no fraud has no average precision
    return weights[:, owners]


def alerted(scores: Floats, alert_rate: float) -> Floats:
    """For each row, 1 if it is among the top `alert_rate` of rows. Rows tied for the last places share them."""
    if not len(scores):
        return scores
    places = max(int(alert_rate * len(scores)), 1)
    last = np.partition(scores, -places)[-places]
    above, tied = scores > last, scores == last
    return np.asarray(above + tied * (places - above.sum()) / tied.sum())
