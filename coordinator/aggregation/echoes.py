"""Find banks that copy one another. Honest banks draw their own noise, and so never agree closely."""

import math

import numpy as np

from coordinator.aggregation.panel import Panel
from shared.arrays import Flags

CHANCE = 1e-12  # that two honest banks are taken for copies
MOST_CLOSENESS = 0.1
SHORTEST = 4  # in a shorter sum, the gate's grid makes a tie likelier than CHANCE


def find_echoes(panel: Panel) -> Flags:
    """The banks that are far closer to another than their noise allows. None with privacy off."""
    # Top-k leaves noise only in the coordinates that it keeps.
    noisy = np.count_nonzero(panel.values, axis=1)
    freedom = np.maximum(np.minimum.outer(noisy, noisy), 1)
    # Local training can damp the noise, so expect no more scatter than the two banks show.
    scatter = np.square(panel.values - panel.median).sum(axis=1)
    expected = np.minimum(freedom * np.add.outer(panel.noise**2, panel.noise**2), np.add.outer(scatter, scatter))
    # P(χ²ₖ ≤ rk) ≤ (re)^(k/2)
    closeness = np.minimum(CHANCE ** (2 / freedom) / math.e, MOST_CLOSENESS)
    copies = (panel.squared_distances < closeness * expected) & (freedom >= SHORTEST)
    np.fill_diagonal(copies, False)
    echoes: Flags = np.asarray(copies.any(axis=1))
    # More than could be dishonest prove nothing, and dropping them all could leave no bank.
    return echoes if echoes.sum() <= panel.tolerance else np.zeros_like(echoes)
