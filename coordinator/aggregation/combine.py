"""Combine one round's readings, sum by sum, and record what that showed about each bank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coordinator.aggregation.panel import Panel
from coordinator.aggregation.pull import pulls_on
from coordinator.aggregation.registry import RULES
from coordinator.aggregation.suspicion import Suspicion
from shared.arrays import Floats
from shared.options.registry import AGGREGATORS
from shared.protocol.work import Estimate, Reading


@dataclass(frozen=True)
class Finding:
    weight: float  # the bank's share of the aggregate, averaged over the round's sums
    anomaly: float  # on its most unusual sum; up to about 1 is ordinary
    suspicion: Suspicion


@dataclass(frozen=True)
class Combined:
    reading: Reading
    tolerance: int  # the dishonest banks that this round withstood
    findings: dict[str, Finding]


def combine(
    readings: Mapping[str, Reading], rule: str, tolerance: int | None, suspicion: Mapping[str, Suspicion]
) -> Combined:
    """The readings must be finite, with the same names and lengths. The order in which they came does not matter."""
    is_robust, banks = AGGREGATORS[rule].is_robust, sorted(readings)
    sums, histories = {}, {}
    shares, anomalies = np.zeros(len(banks)), np.zeros(len(banks))
    for name, panel in panels(readings, tolerance, suspicion).items():
        blend = RULES[rule](panel)
        # A round that withstands nobody still says who stands out.
        pulls = pulls_on(panel if panel.tolerance or len(banks) < 3 else replace(panel, tolerance=1))
        sums[name], histories[name] = Estimate(blend.mean, blend.noise), pulls.history
        shares += blend.shares
        anomalies = np.maximum(anomalies, pulls.anomaly)

    findings = {}
    for row, bank in enumerate(banks):
        anomaly, history = float(anomalies[row]), {name: rows[row] for name, rows in histories.items()}
        after = suspicion.get(bank, Suspicion()).after(anomaly, history)
        findings[bank] = Finding(float(shares[row] / len(sums)), anomaly, after)
    size = float((panel.weights if is_robust else panel.sizes).sum())
    return Combined(Reading(size, sums), panel.tolerance if is_robust else 0, findings)


def panels(
    readings: Mapping[str, Reading], tolerance: int | None, suspicion: Mapping[str, Suspicion]
) -> dict[str, Panel]:
    """Each named sum, with the banks in the order of their names, and the tolerance that so many banks allow."""
    banks = sorted(readings)
    tolerance = (len(banks) - 1) // 3 if tolerance is None else min(tolerance, (len(banks) - 1) // 2)
    before = [suspicion.get(bank, Suspicion()) for bank in banks]
    sizes = np.array([readings[bank].size for bank in banks], dtype=np.float64)
    found = {}
    for name in sorted(readings[banks[0]].sums):
        values = np.stack([readings[bank][name].mean for bank in banks])
        noise = np.array([readings[bank][name].noise for bank in banks])
        found[name] = Panel(values, sizes, noise, tolerance, _history(before, name, values.shape[1]))
    return found


def _history(before: Sequence[Suspicion], name: str, length: int) -> Floats | None:
    """The banks' accumulated pulls. A sum that has changed its length is another sum."""
    rows = [earlier.history.get(name, np.empty(0)) for earlier in before]
    if all(len(row) != length for row in rows):
        return None
    return np.stack([row if len(row) == length else np.zeros(length) for row in rows])
