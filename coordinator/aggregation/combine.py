"""Combine one round's readings, sum by sum, and record what that showed about each bank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coordinator.aggregation.panel import Panel
from coordinator.aggregation.pull import pulls_on
from coordinator.aggregation.registry import RULES
from coordinator.aggregation.suspicion import Suspicion
from shared.arrays import Floats
from shared.protocol.work import Estimate, Reading

ECHO_ANOMALY = 100.0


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
    chosen, banks = RULES[rule], sorted(readings)
    tolerance = (len(banks) - 1) // 3 if tolerance is None else min(tolerance, (len(banks) - 1) // 2)
    before = [suspicion.get(bank, Suspicion()) for bank in banks]
    sizes = np.array([readings[bank].size for bank in banks], dtype=np.float64)

    sums, histories = {}, {}
    shares, anomalies = np.zeros(len(banks)), np.zeros(len(banks))
    for name in sorted(readings[banks[0]].sums):
        values = np.stack([readings[bank][name].mean for bank in banks])
        noise = np.array([readings[bank][name].noise for bank in banks])
        panel = Panel(values, sizes, noise, tolerance, _history(before, name, values.shape[1]))
        blend, pulls = chosen.blend(panel), pulls_on(panel)
        sums[name], histories[name] = Estimate(blend.mean, blend.noise), pulls.history
        shares += blend.shares
        anomalies = np.maximum(anomalies, np.where(pulls.echoes, ECHO_ANOMALY, pulls.excess))

    findings = {
        bank: Finding(
            weight=float(shares[row] / len(sums)),
            anomaly=float(anomalies[row]),
            suspicion=before[row].after(float(anomalies[row]), {name: rows[row] for name, rows in histories.items()}),
        )
        for row, bank in enumerate(banks)
    }
    size = float((panel.weights if chosen.is_robust else sizes).sum())
    return Combined(Reading(size, sums), tolerance if chosen.is_robust else 0, findings)


def _history(before: Sequence[Suspicion], name: str, length: int) -> Floats | None:
    """The banks' accumulated pulls. A sum that has changed its length is another sum."""
    rows = [earlier.history.get(name, np.empty(0)) for earlier in before]
    if all(len(row) != length for row in rows):
        return None
    return np.stack([row if len(row) == length else np.zeros(length) for row in rows])
