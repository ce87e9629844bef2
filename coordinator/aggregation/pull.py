"""How hard each bank pulls on the aggregate, against how hard an honest bank may.

A bank's pull is its weight times its distance from the aggregate. Every bank adds the same noise to its sum, so in
these terms a small, noisy bank is no more unusual than a large one.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from coordinator.aggregation.panel import TINY, Panel, exceeded_by, median
from shared.arrays import Flags, Floats

SLACK = 1.2  # how far past the reference bank a pull may go at no cost
GROSS = 2.0  # the excess from which a bank's weight falls steeply
RICHNESS = 0.5  # how much of a pull along the common direction counts
RETENTION = 0.9  # of the accumulated pull, from one round to the next
PASSES = 4
ECHO_CHANCE = 1e-12  # that two honest banks are taken for copies of each other


@dataclass(frozen=True)
class Pulls:
    excess: Floats  # each bank's pull as a multiple of what is allowed; up to 1 is ordinary
    echoes: Flags
    trust: Floats  # the part of its capped weight that each bank keeps
    history: Floats  # the accumulated pulls, this round included


@lru_cache(maxsize=1)  # the default rule and the anomaly score both ask
def pulls_on(panel: Panel) -> Pulls:
    """Start at the median; then, in turn, measure the pulls and move to the mean that they allow."""
    weights, tolerance = panel.weights, panel.tolerance
    echoes = _echoes(panel)
    values = _discount_richness(panel)
    noise_reach = weights * panel.noise * (math.sqrt(values.shape[1]) + 2)
    centre = median(values)
    for _ in range(PASSES):
        pulls = (values - centre) * weights[:, None]
        strengths = _strengths(pulls, tolerance)
        allowed = np.maximum(SLACK * exceeded_by(tolerance, strengths), noise_reach)
        excess = strengths / allowed
        # In units of the round's allowance, and limited, so that no one round outweighs the rest.
        history = pulls / np.maximum(allowed, strengths / GROSS)[:, None]
        if panel.history is not None:
            history += RETENTION * panel.history
            lasting = _strengths(history, tolerance)
            excess = np.maximum(excess, lasting / max(SLACK * exceeded_by(tolerance, lasting), 1.0))
        trust = np.where(echoes, 0.0, _trust(excess))
        centre = (trust * weights) @ values / (trust @ weights)
    return Pulls(excess, echoes, trust, history)


def _strengths(pulls: Floats, tolerance: int) -> Floats:
    """Each pull's length, plus the help that it gets from as many others as could be in league with it.

    Noise points every way and adds little. Banks that push the same way must share one bank's allowance.
    """
    products = pulls @ pulls.T
    lengths = np.maximum(np.sqrt(np.diag(products)), TINY)[:, None]
    # No more than its own length from each, or a bank would be blamed for a far stronger pull that it happens to face.
    help_from = np.clip(products / lengths, 0.0, lengths)
    np.fill_diagonal(help_from, 0.0)
    strongest = np.sort(help_from, axis=1)[:, len(pulls) - tolerance + 1 :]
    return np.asarray(lengths[:, 0] + strongest.sum(axis=1))


def _trust(excess: Floats) -> Floats:
    """Falls faster than the pull grows, so that pulling harder moves the aggregate less."""
    return np.asarray(np.maximum(excess, 1.0) ** -2 * np.maximum(excess / GROSS, 1.0) ** -4)


def _discount_richness(panel: Panel) -> Floats:
    """A bank with more fraud says what the others say, only louder. That counts for less than saying something else."""
    common = panel.median / max(float(np.linalg.norm(panel.median)), TINY)
    return np.asarray(panel.values - np.outer((1 - RICHNESS) * np.maximum(panel.values @ common, 0.0), common))


def _echoes(panel: Panel) -> Flags:
    """Banks whose values are closer to another's than two independent draws of their noise can be."""
    none = np.zeros(len(panel.values), dtype=bool)
    if not panel.noise.all():
        return none
    # Top-k leaves noise only in the coordinates that it keeps.
    noisy = np.count_nonzero(panel.values, axis=1)
    freedom = np.maximum(np.minimum.outer(noisy, noisy), 1)
    ratios = panel.squared_distances / (freedom * np.add.outer(panel.noise**2, panel.noise**2))
    np.fill_diagonal(ratios, 1.0)
    # P(χ²ₖ ≤ rk) ≤ (re)^(k/2). In a very short sum, the gate's grid makes a tie likelier than that.
    echoes = ((ratios * math.e < ECHO_CHANCE ** (2 / freedom)) & (freedom >= 4)).any(axis=1)
    # More than could be dishonest: the noise is not what it was said to be, so it proves nothing.
    return echoes if echoes.sum() <= panel.tolerance else none
