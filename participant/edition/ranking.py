"""Exact rankings of a bank's own rows, and the resampling that says how sure they are."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shared.arrays import Flags, Floats, Integers
from shared.metrics import Ranking

DRAWS = 200
MOST_WEIGHTS = 4_000_000
TOP_ROWS = 2000


@dataclass(frozen=True)
class Bootstrap:
    """How many times each row counts in each draw. In the first draw, every row counts once."""

    varied: Flags  # the other rows always count once
    weights: Floats  # draws × varied rows

    @classmethod
    def draw(cls, units: Integers, labels: Flags, detectors: Iterable[Floats]) -> Bootstrap:
        """A customer's rows come and go together. Clean rows far down every ranking are too many to matter."""
        varied = labels.copy()
        for scores in detectors:
            varied |= alerted(scores, min(TOP_ROWS / max(len(scores), 1), 1.0)) == 1
        distinct, owners = np.unique(units[varied], return_inverse=True)
        draws = int(np.clip(MOST_WEIGHTS // max(len(owners), 1), 20, DRAWS))
        weights = np.random.default_rng(0).poisson(1.0, (1 + draws, len(distinct)))[:, owners].astype(np.float64)
        weights[0] = 1.0
        weights[~weights[:, labels[varied]].any(axis=1)] = 1.0  # a draw with no fraud has no average precision
        return cls(varied, weights)


def fraud_scores(scores: Floats, labels: Flags) -> Floats:
    """The scores that frauds have, highest first. No other threshold can be the best at anything."""
    return np.unique(scores[labels])[::-1]


def rank(scores: Floats, labels: Flags, bootstrap: Bootstrap | None = None) -> Ranking:
    """Two bins for each of `fraud_scores`, the rows just above it and the rows at it; then one for the rest."""
    levels = fraud_scores(scores, labels)

    def reaching(chosen: Flags) -> Integers:
        ordered = np.sort(scores[chosen])
        below = np.column_stack([np.searchsorted(ordered, levels, "right"), np.searchsorted(ordered, levels, "left")])
        return np.asarray(len(ordered) - np.append(below, 0))

    def totals(chosen: Flags) -> Floats:
        if bootstrap is None:
            return reaching(chosen).astype(np.float64)
        varied = chosen & bootstrap.varied
        weights = bootstrap.weights[:, np.flatnonzero(chosen[bootstrap.varied])[np.argsort(-scores[varied])]]
        running = np.cumulative_sum(weights, axis=1, include_initial=True)
        return np.asarray(running[:, reaching(varied)] + reaching(chosen & ~varied))

    return Ranking(totals(~labels), totals(labels))


def alerted(scores: Floats, alert_rate: float) -> Floats:
    """For each row, 1 if it is among the top `alert_rate` of rows. Rows tied for the last places share them."""
    if not len(scores):
        return scores
    places = max(int(alert_rate * len(scores)), 1)
    last = np.partition(scores, -places)[-places]
    above, tied = scores > last, scores == last
    return np.asarray(above + tied * (places - above.sum()) / tied.sum())
