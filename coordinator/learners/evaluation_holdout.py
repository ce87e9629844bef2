"""What one released score histogram says about a holdout, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from shared.arrays import Floats
from shared.evaluation import CONFIDENCE, Confusion, CurvePoint, Metric, Metrics
from shared.metrics import Ranking
from shared.protocol.work import Estimate
from shared.queries.scores import ScoreHistogram

DRAWS = 200
CURVE_POINTS = 40


@dataclass(frozen=True)
class Holdout:
    best: Ranking  # the estimate
    noised: Ranking  # draws of what the holdout may really hold, given the noise
    resampled: Ranking  # the same, and given that the holdout is a sample
    undefined: str | None

    @classmethod
    def read(
        cls, query: ScoreHistogram, released: Estimate, units: float, doubt: float, random: np.random.Generator
    ) -> "Holdout":
        """`doubt` is how many standard deviations a class's count must be from zero for rates to be stated."""
        totals = query.running_totals(released.mean * units)
        errors = query.running_totals(random.normal(0.0, released.noise * units, (DRAWS, query.length)))
        noised = _rising(totals + errors)
        resampled = np.cumsum(random.gamma(np.diff(noised, prepend=0.0)), axis=-1)
        undefined = _why_undefined(totals[:, -1], float(errors[..., -1].std()), doubt)
        return cls(_ranking(_rising(totals)), _ranking(noised), _ranking(resampled), undefined)

    def metrics(self, cut: int, thresholds: Floats) -> Metrics:
        """With alerts on bins 0 to `cut`."""
        best, noised, resampled = (_figures(ranking, cut) for ranking in (self.best, self.noised, self.resampled))
        found = {name: summarise(float(best[name]), noised[name], resampled[name]) for name in best}
        if self.undefined:
            found |= dict.fromkeys(RATES, Metric(undefined=self.undefined))
        elif self.best.alerts[cut] < 0.5:
            found["precision"] = Metric(undefined="no holdout row reaches the threshold")
        confusion = Confusion(**{name: found.pop(name) for name in Confusion.model_fields})
        return Metrics(**found, confusion=confusion, curve=() if self.undefined else self._curve(thresholds))

    def _curve(self, thresholds: Floats) -> tuple[CurvePoint, ...]:
        best = self.best
        places = np.unique(np.searchsorted(best.recall, np.linspace(0, 1 - 1e-6, CURVE_POINTS + 1)[1:]))
        return tuple(
            CurvePoint(threshold=thresholds[at], precision=best.precision[at], recall=best.recall[at])
            for at in places[places < len(thresholds)]
        )


RATES = ("average_precision", "roc_auc", "ks", "top_precision", "precision", "recall")


def summarise(value: float, noised: Floats, resampled: Floats) -> Metric:
    low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Metric(value=value, low=min(low, value), high=max(high, value), noise=float(noised.std()))


def _figures(ranking: Ranking, cut: int) -> dict[str, Floats]:
    clean, fraud = ranking.clean, ranking.fraud
    return {
        "frauds": fraud[..., -1],
        "average_precision": ranking.average_precision,
        "roc_auc": ranking.roc_auc,
        "ks": ranking.ks,
        "top_precision": ranking.top_precision,
        "precision": ranking.precision[..., cut],
        "recall": ranking.recall[..., cut],
        "alert_rate": ranking.alert_rate[..., cut],
        "true_positives": fraud[..., cut],
        "false_positives": clean[..., cut],
        "false_negatives": fraud[..., -1] - fraud[..., cut],
        "true_negatives": clean[..., -1] - clean[..., cut],
    }


def _ranking(totals: Floats) -> Ranking:
    return Ranking(totals[..., 0, :], totals[..., 1, :])


def _rising(totals: Floats) -> Floats:
    """The nearest running totals that never fall and are never negative."""
    highest_before = np.maximum.accumulate(totals, axis=-1)
    lowest_after = np.minimum.accumulate(totals[..., ::-1], axis=-1)[..., ::-1]
    return np.asarray(np.maximum((highest_before + lowest_after) / 2, 0.0))


def _why_undefined(counts: Floats, noise: float, doubt: float) -> str | None:
    for name, count in zip(("fraud", "clean rows"), counts[::-1], strict=True):
        if noise == 0 and count < 0.01:
            return f"the holdout has no {name}"
        if count < doubt * noise:
            return f"the holdout has no {name}, or too little to show through the privacy noise"
    return None
