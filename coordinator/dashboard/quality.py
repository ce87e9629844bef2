"""Charts of released holdout metrics."""

from collections.abc import Sequence

from coordinator.dashboard.plots import Axis, Plot, Series
from coordinator.views import RoundView
from shared.evaluation import Evaluation

TRACKED = {"average_precision": "Average precision", "roc_auc": "ROC AUC"}


def precision_recall(evaluation: Evaluation | None) -> Plot | None:
    # Above the highest score nothing alerts, and there is no precision to draw.
    points = [(it.recall, it.precision) for it in evaluation.overall.curve if it.recall] if evaluation else []
    if not (evaluation and points):
        return None
    recall, precision = evaluation.overall.recall.value, evaluation.overall.precision.value
    label = "best F1" if evaluation.threshold is None else f"threshold {evaluation.threshold:.2g}"
    return Plot(
        Axis.over("Recall", (0, 1)),
        Axis.over("Precision", (0, 1)),
        [Series("Pooled holdouts", points, band=[(points[0][0], 0.0), *points, (points[-1][0], 0.0)])],
        marks=[] if recall is None or precision is None else [((recall, precision), label)],
    )


def metrics_by_round(rounds: Sequence[RoundView]) -> Plot | None:
    evaluated = [(it.number, it.evaluation.overall) for it in rounds if it.evaluation]
    if len(evaluated) < 2:
        return None
    series = []
    for name, title in TRACKED.items():
        known = [(number, metric) for number, found in evaluated if (metric := getattr(found, name)).value is not None]
        band = [(number, metric.high) for number, metric in known] + [(number, it.low) for number, it in known[::-1]]
        series.append(Series(title, [(number, metric.value) for number, metric in known], has_dots=True, band=band))
    return Plot(Axis.over("Round", (0, rounds[-1].number), 8, smallest_step=1), Axis.over("", (0, 1)), series)
