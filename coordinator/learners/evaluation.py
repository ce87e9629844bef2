"""The stage that judges a model on the banks' holdout units, and picks its deployment threshold."""

import numpy as np

from coordinator.learners.evaluation_holdout import RATES, Holdout
from coordinator.learners.learner import Aggregate, Context, Stage, measure
from shared.accounting import HOLDOUT_SHARE
from shared.arrays import Floats
from shared.evaluation import Evaluation, Metric, Metrics
from shared.metrics import TOP_SHARE
from shared.models.registry import AnyModel
from shared.options.evaluation import EvaluationOptions
from shared.protocol.work import Reading
from shared.queries.scores import ScoreHistogram

VAGUE_WIDTH = 0.5  # of the interval for AP
VAGUE = "the holdout has too few frauds to measure well through the privacy noise; each bank's own report is exact"
MOST_ALERTS = 0.5  # of rows, under a threshold that only stands in for one

# An institution releases shares of its rows, and not how many there are. Read as so many, sampling error vanishes.
INSTITUTION_ROWS = 1e6


def evaluate(context: Context, model: AnyModel, share: float) -> Stage[Evaluation]:
    """One round, which spends `share` of the holdout's budget."""
    query = score_histogram(context, model)
    aggregate = yield measure("evaluation", scores=context.request(query, "holdout", share))
    evaluation = assess(context, query, aggregate)
    context.report(evaluation)
    return evaluation


def score_histogram(context: Context, model: AnyModel) -> ScoreHistogram:
    """Public edges, closest where the log-odds of rare events lie. Under noise, more of them would show no more."""
    if not context.options.privacy:
        return ScoreHistogram(model=model, edges=tuple(-3 + 5 * np.sinh(np.linspace(-2.3, 2.7, 1023))), spread="even")
    edges = 63 if context.terms.cap < 1 else 255
    return ScoreHistogram(model=model, edges=tuple(-3 + 5 * np.sinh(np.linspace(-1.6, 2.1, edges))))


def assess(context: Context, query: ScoreHistogram, aggregate: Aggregate) -> Evaluation:
    options = context.options
    rows_per_unit = INSTITUTION_ROWS if options.protects_institution else HOLDOUT_SHARE

    def read(reading: Reading, doubt: float) -> Holdout:
        return Holdout.read(query, reading["scores"], reading.size * rows_per_unit, doubt, context.random)

    thresholds = np.append(0.5 + np.tanh(np.array(query.edges[::-1]) / 2) / 2, 0.0)
    pooled = read(aggregate, doubt=2)
    cut, no_threshold = _choose_cut(pooled, thresholds, options.evaluation)
    # Among many banks, noise alone would lift some bank with no fraud past a lower bar.
    banks = {name: read(reading, doubt=4).metrics(cut, thresholds) for name, reading in aggregate.readings.items()}
    recalls = {name: found.recall.value for name, found in banks.items() if found.recall.value is not None}
    worst = min(recalls, key=recalls.__getitem__, default=None)
    overall = pooled.metrics(cut, thresholds)
    precision = overall.average_precision
    is_vague = options.privacy and (precision.high or 1.0) - (precision.low or 0.0) > VAGUE_WIDTH
    return Evaluation(
        overall=overall,
        threshold=None if no_threshold else thresholds[cut],
        no_threshold=no_threshold,
        measured_at=thresholds[cut],
        caveat=VAGUE if is_vague else None,
        banks=banks,
        size_weighted={name: _size_weighted(name, banks, aggregate) for name in RATES},
        worst_bank=worst,
        worst_recall=Metric(undefined="no bank has a recall") if worst is None else banks[worst].recall,
    )


def _choose_cut(holdout: Holdout, thresholds: Floats, options: EvaluationOptions) -> tuple[int, str | None]:
    """The last bin that alerts; or a stand-in, and why none would do."""
    if holdout.undefined:
        return _stand_in(holdout, thresholds, options), holdout.undefined
    ranking = holdout.best
    if options.alert_rate is not None:
        allowed = ranking.alert_rate <= options.alert_rate
        miss = f"no threshold alerts on at most {options.alert_rate:.3g} of rows and catches fraud"
        miss += "; raise evaluation.alert_rate"
    else:
        allowed = ranking.precision >= options.precision - 1e-6
        miss = f"no threshold reaches a precision of {options.precision:.3g}"
        miss += "; lower evaluation.precision, or set evaluation.alert_rate"
    caught: Floats = np.where(allowed, ranking.fraud, 0.0)
    if 0.5 <= caught.max() < 2 * holdout.noise[caught.argmax()]:
        miss = "the frauds that a threshold for this target would catch are too few to show through the privacy noise"
        miss += "; loosen evaluation.precision or evaluation.alert_rate"
        return _stand_in(holdout, thresholds, options), miss
    if caught.max() < 0.5:
        return _stand_in(holdout, thresholds, options), miss
    return int((caught >= caught.max() - 0.01).argmax()), None  # of equal recalls, the one with the fewest alerts


def _stand_in(holdout: Holdout, thresholds: Floats, options: EvaluationOptions) -> int:
    """Scoring alerts from this bin, so it must not be one that noise picked: that may alert on every row."""
    ranking, doubt = holdout.best, 2 * holdout.noise
    best = int(ranking.f1.argmax())
    if not holdout.undefined and ranking.fraud[best] >= doubt[best] and ranking.alert_rate[best] <= MOST_ALERTS:
        return best
    # Clean rows are many, so a queue's length shows where its frauds do not.
    queue = np.maximum((options.alert_rate or TOP_SHARE) * ranking.clean[-1], doubt)
    queues = (ranking.clean >= queue) & (ranking.clean <= MOST_ALERTS * ranking.clean[-1] - 2 * doubt)
    return int(queues.argmax() if queues.any() else np.abs(thresholds - 0.5).argmin())


def _size_weighted(name: str, banks: dict[str, Metrics], aggregate: Aggregate) -> Metric:
    defined = {bank: metric for bank, found in banks.items() if (metric := getattr(found, name)).value is not None}
    if not defined:
        return Metric(undefined="no bank has a value")
    weights = np.array([aggregate.readings[bank].size for bank in defined])
    weights /= weights.sum()
    values, lows, highs, noises = np.array([(m.value, m.low, m.high, m.noise) for m in defined.values()]).T
    # Averaging the bounds is wide, but does not assume that the banks' errors cancel: under noise they lean one way.
    return Metric(
        value=weights @ values, low=weights @ lows, high=weights @ highs, noise=float(np.linalg.norm(weights * noises))
    )
