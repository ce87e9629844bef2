"""What one released score histogram says about a holdout, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from shared.arrays import Floats
from shared.evaluation import CONFIDENCE, Confusion, CurvePoint, Metric, Metrics
from shared.metrics import Ranking
from shared.protocol.work import Estimate
from shared.queries.scores import ScoreHistogram

DRAWS = 300
LEAN = 1.2
CURVE_POINTS = 40
RATES = ("average_precision", "roc_auc", "ks", "top_precision", "precision", "recall")


@dataclass(frozen=True)
class Holdout:
    best: Ranking  # the estimate
    possible: Ranking  # draws of what the holdout may really hold, given the noise
    resampled: Ranking  # the same, and given that the holdout is a sample
    noise: Floats  # the standard deviation of each running total
    undefined: str | None

    @classmethod
    def read(
        cls, query: ScoreHistogram, released: Estimate, units: float, doubt: float, random: np.random.Generator
    ) -> Holdout:
        """`doubt` is how many standard deviations a class's count must be from zero for rates to be stated."""
        totals = query.running_totals(released.mean * units)
        noise = released.noise * units * query.noise_gains()
        if released.noise:
            level = np.stack([_isotonic(by_class) for by_class in totals])
            errors = query.running_totals(random.normal(0.0, released.noise * units, (DRAWS // 2, query.length)))
            possible = np.concatenate([_rising(totals + errors), _leaning(level, noise, random)])
        else:
            level = _rising(totals)
            possible = level[None]
        undefined = _why_undefined(totals[:, -1], float(noise[-1]), doubt)
        best = _ranking(np.maximum(level, 0.0))
        return cls(best, _ranking(possible), _ranking(_resampled(possible, random)), noise, undefined)

    def metrics(self, cut: int, thresholds: Floats) -> Metrics:
        """With alerts on bins 0 to `cut`. Counts are of the holdout itself, and rates are of rows like it."""
        best, possible, resampled = (_figures(ranking, cut) for ranking in (self.best, self.possible, self.resampled))
        found = {}
        for name, value in best.items():
            draws = resampled[name] if name in (*RATES, "alert_rate") else possible[name]
            low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
            noise = float(possible[name].std())
            found[name] = Metric(value=float(value), low=min(low, value), high=max(high, value), noise=noise)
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


def _isotonic(totals: Floats) -> Floats:
    """The least-squares fit that never falls, by pooling neighbours that do. Empty stretches average their noise.

    SciPy has this too, but is slow to import, and a coordinator needs nothing else of it.
    """
    means: list[float] = []
    lengths: list[int] = []
    for mean in totals.tolist():
        length = 1
        while means and means[-1] > mean:
            pooled = length + lengths[-1]
            mean, length = (mean * length + means.pop() * lengths.pop()) / pooled, pooled
        means.append(mean)
        lengths.append(length)
    return np.repeat(means, lengths)


def _rising(totals: Floats) -> Floats:
    """Running totals that never fall and are never negative: rougher than `_isotonic`, but all draws at once."""
    highest_before = np.maximum.accumulate(totals, axis=-1)
    lowest_after = np.minimum.accumulate(totals[..., ::-1], axis=-1)[..., ::-1]
    return np.asarray(np.maximum((highest_before + lowest_after) / 2, 0.0))


def _leaning(level: Floats, noise: Floats, random: np.random.Generator) -> Floats:
    """Draws in which all errors lean one way: to more frauds and fewer clean rows at the top, or the reverse.

    Fresh noise alone almost never shows a top that is free of clean rows, so it would rule out good models.
    """
    shifted = np.maximum(level + random.normal(0.0, LEAN, (DRAWS // 2, 1, 1)) * np.stack([-noise, noise]), 0.0)
    whole = np.maximum(level[:, -1:], 0.0)
    leaning: Floats = np.minimum(np.maximum.accumulate(shifted, axis=-1), whole)
    leaning[..., -1:] = whole
    return leaning


def _resampled(possible: Floats, random: np.random.Generator) -> Floats:
    """A Bayesian bootstrap. Half a row more at each extreme keeps a spotless sample from proving a spotless model."""
    counts = np.diff(np.broadcast_to(possible, (DRAWS, *possible.shape[1:])), prepend=0.0)
    counts[0::2, 1, 0] += 0.5
    counts[1::2, 0, 0] += 0.5
    counts[1::2, 1, -1] += 0.5
    return np.cumsum(random.gamma(counts), axis=-1)


def _why_undefined(counts: Floats, noise: float, doubt: float) -> str | None:
    for name, count in zip(("fraud", "clean rows"), counts[::-1], strict=True):
        if noise == 0 and count < 0.01:
            return f"the holdout has no {name}"
        if count < doubt * noise:
            return f"the holdout has no {name}, or too little to show through the privacy noise"
    return None
