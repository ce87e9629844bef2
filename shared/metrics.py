"""Detection metrics from running totals: the clean and fraudulent rows at or above each score, highest score first.

Every function works along the last axis, so that one call does all the draws behind an interval.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shared.arrays import Floats

TOP_SHARE = 0.01
TINY = 1e-12


@dataclass(frozen=True)
class Ranking:
    clean: Floats
    fraud: Floats

    @cached_property
    def alerts(self) -> Floats:
        return self.clean + self.fraud

    @cached_property
    def precision(self) -> Floats:
        return self.fraud / np.maximum(self.alerts, TINY)

    @cached_property
    def recall(self) -> Floats:
        return _shares(self.fraud)

    @cached_property
    def alert_rate(self) -> Floats:
        return _shares(self.alerts)

    @property
    def f1(self) -> Floats:
        return 2 * self.fraud / np.maximum(self.alerts + self.fraud[..., -1:], TINY)

    @property
    def average_precision(self) -> Floats:
        """Within a bin the order is unknown, so each of its frauds gets the precision at the bin's middle row."""
        middle = (_middles(self.fraud) + 0.5) / (_middles(self.alerts) + 0.5)
        return np.asarray((_steps(self.recall) * middle).sum(axis=-1))

    @property
    def roc_auc(self) -> Floats:
        return np.asarray((_steps(_shares(self.clean)) * _middles(self.recall)).sum(axis=-1))

    @property
    def ks(self) -> Floats:
        return np.asarray(np.abs(self.recall - _shares(self.clean)).max(axis=-1))

    @property
    def top_precision(self) -> Floats:
        wanted = np.maximum(TOP_SHARE * self.alerts[..., -1:], TINY)
        taken = _steps(np.minimum(self.alerts, wanted)) / np.maximum(_steps(self.alerts), TINY)
        return np.asarray((taken * _steps(self.fraud) / wanted).sum(axis=-1))


def _shares(totals: Floats) -> Floats:
    return totals / np.maximum(totals[..., -1:], TINY)


def _steps(totals: Floats) -> Floats:
    return np.diff(totals, prepend=0.0)


def _middles(totals: Floats) -> Floats:
    return totals - _steps(totals) / 2
