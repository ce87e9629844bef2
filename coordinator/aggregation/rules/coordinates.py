"""Rules that treat each coordinate alone. Ranks count banks and not weight, which a bank can lie about."""

import numpy as np

from coordinator.aggregation.panel import Blend, Panel


def trimmed_mean(panel: Panel) -> Blend:
    return _trim(panel, panel.tolerance)


def median(panel: Panel) -> Blend:
    """The middle value; of an even number, the weighted mean of the middle two."""
    return _trim(panel, (len(panel.values) - 1) // 2)


def _trim(panel: Panel, each_end: int) -> Blend:
    banks, length = panel.values.shape
    kept = np.argsort(panel.values, axis=0)[each_end : banks - each_end]
    shares = panel.weights[kept]
    shares /= shares.sum(axis=0)
    return Blend(
        mean=(shares * np.take_along_axis(panel.values, kept, axis=0)).sum(axis=0),
        # Choosing by rank favours small draws of noise, so this errs high.
        noise=float(np.linalg.norm(shares * panel.noise[kept]) / np.sqrt(length)),
        shares=np.bincount(kept.ravel(), shares.ravel(), banks).astype(np.float64) / length,
    )
