"""How hard each bank pulls on the aggregate, against how hard a bank may.

A bank's pull is its weight times its distance from the aggregate. Every bank adds the same noise to its sum, so in
these terms a small, noisy bank is no more unusual than a large one.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from coordinator.aggregation.echoes import find_echoes
from coordinator.aggregation.panel import TINY, Panel, exceeded_by
from shared.arrays import Floats

# The allowance is SLACK times the strength that this share of the banks exceed. It is set by modest banks on purpose:
# large ones resist an attack as hard as it pushes, so an allowance set by them would grow with the attack.
STRONGER_SHARE = 0.6
SLACK = 1.2
LEAGUE_FACTOR = 2.0  # how much more help from accomplices counts than a bank's own pull
GROSS = 2.5  # the anomaly from which a pull is no longer just cut back, but all but ignored
MAX_ANOMALY = 100.0
RETENTION = 0.9  # of the accumulated pull, from one round to the next
MOST_REMEMBERED = 10.0  # allowances, of any one round
PASSES = 4


@dataclass(frozen=True)
class Pulls:
    trust: Floats  # the part of its capped weight that each bank keeps
    anomaly: Floats  # its pull, as a multiple of the longest once the tolerated number are set aside
    history: Floats  # the accumulated pulls, in allowances, this round included


@lru_cache(maxsize=1)  # the default rule and the anomaly score both ask
def pulls_on(panel: Panel) -> Pulls:
    """Start at the median; then, in turn, measure the pulls and move to the mean that they allow."""
    weights, tolerance, banks = panel.weights, panel.tolerance, len(panel.sizes)
    # With `tolerance` banks on either side, the dishonest can neither raise nor lower it past every honest bank.
    stronger = int(np.clip(STRONGER_SHARE * banks, tolerance, banks - tolerance - 1))
    noise_reach = weights * panel.noise * (math.sqrt(panel.values.shape[1]) + 2) + TINY
    echoes, centre = find_echoes(panel), panel.median
    for _ in range(PASSES):
        pulls = (panel.values - centre) * weights[:, None]
        lengths, strengths = _measure(pulls, tolerance)
        allowance = np.maximum(SLACK * exceeded_by(stronger, strengths), noise_reach)
        excess = strengths / allowance
        history = pulls / np.maximum(allowance, strengths / MOST_REMEMBERED)[:, None]
        if panel.history is not None:
            # Noise averages out over the rounds and a steady bias does not, however well it hides in each.
            history += RETENTION * panel.history
            _, lasting = _measure(history, tolerance)
            excess = np.maximum(excess, lasting / max(SLACK * exceeded_by(stronger, lasting), 1.0))
        anomaly = lengths / np.maximum(exceeded_by(tolerance, lengths), noise_reach)
        trust = ~echoes / np.maximum(excess, 1.0) * np.maximum(anomaly / GROSS, 1.0) ** -4
        centre = (trust * weights) @ panel.values / (trust @ weights)
    return Pulls(trust, np.where(echoes, MAX_ANOMALY, np.minimum(anomaly, MAX_ANOMALY)), history)


def _measure(pulls: Floats, tolerance: int) -> tuple[Floats, Floats]:
    """Each pull's length, and its strength: the length plus the help of as many banks as could be in league with it.

    So banks that push one way must share an allowance. Help that more banks give than could be dishonest is free.
    """
    products = pulls @ pulls.T
    lengths = np.maximum(np.sqrt(np.diag(products)), TINY)
    # At most its own length from each, or a bank would be blamed for a far longer pull that it happens to face.
    help_from = np.clip(products / lengths[:, None], 0.0, lengths[:, None])
    np.fill_diagonal(help_from, 0.0)
    keenest = np.sort(help_from, axis=1)[:, -max(tolerance, 1) :]
    return lengths, lengths + LEAGUE_FACTOR * (keenest - keenest[:, :1]).sum(axis=1)
