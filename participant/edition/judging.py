"""Compare detectors on a bank's holdout."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl

from participant.edition.ranking import Bootstrap, alerted, fraud_scores, rank
from participant.edition.report import Comparison, Detector, Interval, Performance, Period, Threshold
from shared.arrays import Flags, Floats, Integers, sigmoid

CURVE_POINTS = 200
MOST_SEGMENTS = 12
PERIODS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Holdout:
    labels: Flags
    units: Integers
    scores: dict[Detector, Floats]  # log-odds, but for an incumbent's
    extras: dict[str, pl.Series]
    alert_rate: float

    def compare(self, name: str, rows: Flags | None = None) -> Comparison:
        rows = np.ones(len(self.labels), dtype=bool) if rows is None else rows
        labels, frauds = self.labels[rows], rows & self.labels
        undefined = "there is no fraud" if not labels.any() else "there is no clean row" if labels.all() else None
        value = self.extras["value"].to_numpy()[frauds] if "value" in self.extras else None
        bootstrap = Bootstrap.draw(self.units[rows], labels, (scores[rows] for scores in self.scores.values()))
        detectors, precisions = {}, {}
        for detector, scores in self.scores.items():
            ranking, caught = rank(scores[rows], labels, bootstrap), self._alerts[detector][frauds]
            precisions[detector] = ranking.average_precision
            detectors[detector] = Performance(
                average_precision=None if undefined else _interval(precisions[detector]),
                roc_auc=None if undefined else ranking.roc_auc[0],
                alerts=self._alerts[detector][rows].sum(),
                frauds_caught=caught.sum(),
                value_caught=None if value is None else caught @ value,
            )
        return Comparison(
            name=name,
            rows=len(labels),
            frauds=labels.sum(),
            fraud_value=None if value is None else value.sum(),
            undefined=undefined,
            detectors=detectors,
            gain=None if undefined else _interval(precisions["edition"] - precisions["alone"]),
        )

    def curves(self) -> dict[Detector, list[tuple[float, float]]]:
        curves = {}
        for detector, scores in self.scores.items() if self.labels.any() else ():
            ranking = rank(scores, self.labels)
            points = np.column_stack([ranking.recall, ranking.precision])[1::2]
            kept = np.unique(np.linspace(0, len(points) - 1, CURVE_POINTS).astype(np.intp))
            curves[detector] = points[kept].round(4).tolist()
        return curves

    def threshold(self, by_capacity: bool, inherited: float | None) -> Threshold | None:
        """`inherited` is the consortium's, for an edition that scores as the consortium model does."""
        scores = sigmoid(self.scores["edition"])
        if by_capacity and len(scores):
            rule = "fills the alert capacity"
            # Rows that are tied for the last places cannot all be reviewed, so none of them alerts.
            certain = scores[self._alerts["edition"] == 1]
            score = certain.min() if len(certain) else min(np.nextafter(scores.max(), 1), 1.0)
        elif inherited is not None:
            rule, score = "is the consortium model's threshold", inherited
        elif self.labels.any():
            rule = "gives the best F1"
            score = fraud_scores(scores, self.labels)[rank(scores, self.labels).f1[1::2].argmax()]
        else:
            return None
        alerts = scores >= score
        caught = (alerts & self.labels).sum()
        recall = caught / self.labels.sum() if self.labels.any() else None
        precision, alert_rate = caught / max(int(alerts.sum()), 1), alerts.sum() / max(len(alerts), 1)
        return Threshold(score=score, rule=rule, alert_rate=alert_rate, precision=precision, recall=recall)

    def segments(self) -> list[Comparison]:
        if (names := self.extras.get("segment")) is None:
            return []
        largest = names.value_counts().sort("count", "segment", descending=[True, False])["segment"][:MOST_SEGMENTS]
        found = [self.compare(name, (names == name).to_numpy()) for name in largest]
        others = ~names.is_in(largest.implode()).to_numpy()
        return [*found, self.compare("(all others)", others)] if others.any() else found

    def latest(self) -> Comparison | None:
        if not self._periods:
            return None
        start, end = self._span(self._periods[-1])
        return self.compare(f"{start:%Y-%m-%d} to {end:%Y-%m-%d}", self._periods[-1])

    def drift(self) -> list[Period]:
        def period(rows: Flags) -> Period:
            start, end = self._span(rows)
            first = self._periods[0]
            return Period(
                start=start,
                end=end,
                rows=rows.sum(),
                frauds=self.labels[rows].sum(),
                alert_rate={name: alerts[rows].mean() for name, alerts in self._alerts.items()},
                stability={name: _stability(scores[first], scores[rows]) for name, scores in self.scores.items()},
            )

        return [period(rows) for rows in self._periods]

    @cached_property
    def _alerts(self) -> dict[Detector, Floats]:
        return {detector: alerted(scores, self.alert_rate) for detector, scores in self.scores.items()}

    @cached_property
    def _periods(self) -> list[Flags]:
        """About equally many rows in each; rows of one moment stay together."""
        if (times := self.extras.get("time")) is None:
            return []
        periods = (times.rank("min").to_numpy().astype(np.intp) - 1) * PERIODS // max(len(times), 1)
        return [periods == period for period in np.unique(periods)]

    def _span(self, rows: Flags) -> tuple[datetime, datetime]:
        times = self.extras["time"].filter(rows).sort()
        return times[0], times[-1]


def _interval(draws: Floats) -> Interval:
    low, high = np.quantile(draws[1:], [0.05, 0.95])
    return Interval(value=draws[0], low=min(low, draws[0]), high=max(high, draws[0]))


def _stability(before: Floats, after: Floats) -> float:
    edges = np.unique(np.quantile(before, np.arange(1, 10) / 10, method="lower"))
    old, new = (np.bincount(np.searchsorted(edges, it), minlength=len(edges) + 1) + 0.5 for it in (before, after))
    old, new = old / old.sum(), new / new.sum()
    return float((new - old) @ np.log(new / old))
