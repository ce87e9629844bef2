import os

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics

from coordinator.learners.evaluation import assess, score_histogram
from coordinator.learners.learner import Aggregate, Context
from participant.privacy.block import Block
from participant.privacy.clipping import clipped_sum
from participant.work import prepare
from shared.accounting import HOLDOUT_SHARE
from shared.arrays import sigmoid
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Slope
from shared.models.linear import LinearModel
from shared.options.run import RunOptions
from shared.protocol.terms import Terms
from shared.protocol.work import Estimate, Reading
from shared.schema import Column, Schema

TRIALS = int(os.environ.get("TRIALS", "30"))
SCHEMA = Schema(label="fraud", columns=(Column(name="log_odds"),))
# So wide a spread that the score is the value itself.
MODEL = LinearModel(
    inputs=SCHEMA.columns, encoder=Encoder(terms=(Slope(input=0, centre=0, spread=1e4),)), weights=(1e4,), intercept=0
)


def bell_curves(gap, centre):
    def draw(random, clean, fraud):
        return centre + gap * random.normal(size=clean), centre + gap * random.normal(gap, size=fraud)

    return draw


def blatant_or_hidden(random, clean, fraud):
    """As on card fraud: most frauds stand far out, among a few clean rows, and the rest look like any row."""
    odd = np.where(random.random(clean) < 3e-4, random.uniform(3, 12, clean), 0)
    blatant = random.random(fraud) < 0.8
    return random.normal(-8 + odd), random.normal(np.where(blatant, 3, -7), np.where(blatant, 3.5, 1.5))


def joined(clean, fraud):
    return np.repeat([0.0, 1.0], [len(clean), len(fraud)]), np.append(clean, fraud)


def evaluation_of(banks, noise=0.0, random=None, **evaluation):
    """`banks` gives each one's labels and log-odds; `noise` is the σ that each adds."""
    options = RunOptions(privacy=noise > 0, evaluation=evaluation)
    context = Context(Terms(run="0" * 16, agreed_schema=SCHEMA, options=options, banks=tuple(banks)), tuple(banks))
    query, readings, total = score_histogram(context, MODEL), {}, 0.0
    for bank, (labels, margins) in banks.items():
        released = clipped_sum(prepare(query, None), [Block(margins[:, None], labels, np.zeros((len(labels), 2)))])
        released += random.normal(0, noise, query.length) if noise else 0
        estimate = Estimate(released / len(labels), noise / len(labels))
        readings[bank], total = Reading(len(labels) / HOLDOUT_SHARE, {"scores": estimate}), total + released
    rows = sum(len(labels) for labels, _ in banks.values())
    pooled = Estimate(total / rows, noise * len(banks) ** 0.5 / rows)
    return assess(context, query, Aggregate(rows / HOLDOUT_SHARE, {"scores": pooled}, readings))


@pytest.fixture(scope="module")
def banks():
    random = np.random.default_rng(0)
    return {
        "north": joined(*bell_curves(2.5, -6)(random, 9000, 300)),
        "south": joined(*bell_curves(1.5, -4)(random, 3000, 200)),
        "spotless": joined(*bell_curves(2, -6)(random, 1000, 0)),
    }


def pooled(banks):
    return map(np.concatenate, zip(*banks.values(), strict=True))


@pytest.mark.parametrize("bank", [None, "north", "south"])
def test_without_noise_every_metric_is_scikit_learns(banks, bank):
    evaluation = evaluation_of(banks)
    found, (labels, margins) = (evaluation.banks[bank], banks[bank]) if bank else (evaluation.overall, pooled(banks))
    alerts = sigmoid(margins) >= evaluation.threshold
    expected = {
        "average_precision": metrics.average_precision_score(labels, margins),
        "roc_auc": metrics.roc_auc_score(labels, margins),
        "ks": ks_2samp(margins[labels == 0], margins[labels == 1]).statistic,
        "precision": metrics.precision_score(labels, alerts),
        "recall": metrics.recall_score(labels, alerts),
        "alert_rate": alerts.mean(),
    }
    assert {name: getattr(found, name).value for name in expected} == pytest.approx(expected, abs=0.005)
    top = labels[np.argsort(-margins)[: len(labels) // 100]]
    assert found.top_precision.value == pytest.approx(top.mean(), abs=1 / len(top))  # a bin may straddle the cut
    names = "true_negatives", "false_positives", "false_negatives", "true_positives"
    counts = [getattr(found.confusion, name).value for name in names]
    assert counts == pytest.approx(metrics.confusion_matrix(labels, alerts).ravel(), abs=0.01)
    assert len(found.curve) > 30
    for point in found.curve[::8]:
        above = sigmoid(margins) >= point.threshold
        assert (point.precision, point.recall) == pytest.approx((labels[above].mean(), above[labels == 1].mean()))


def test_the_threshold_gives_the_highest_recall_at_the_wanted_precision(banks):
    precisions, recalls, _ = metrics.precision_recall_curve(*pooled(banks))
    overall = evaluation_of(banks, precision=0.7).overall
    assert overall.precision.value >= 0.7
    assert overall.recall.value == pytest.approx(recalls[precisions >= 0.7].max(), abs=0.01)


def test_a_threshold_by_capacity_fills_it_and_no_more(banks):
    evaluation, (_, margins) = evaluation_of(banks, alert_rate=0.02), pooled(banks)
    assert 0.019 < (sigmoid(margins) >= evaluation.threshold).mean() <= 0.02


def test_it_is_said_when_no_threshold_reaches_the_precision():
    labels, margins = joined(*bell_curves(0.5, -3)(np.random.default_rng(0), 5000, 100))
    margins[0] = 5
    evaluation = evaluation_of({"weak": (labels, margins)})
    assert evaluation.threshold is None
    assert "no threshold reaches a precision of 0.8" in evaluation.no_threshold


@pytest.mark.parametrize(("clean", "least", "most"), [(20_000, 0.005, 0.03), (1000, 0.0, 0.2), (25, 0.0, 0.0)])
def test_where_noise_hides_the_frauds_the_stand_in_threshold_gives_a_short_queue(clean, least, most):
    random, shares = np.random.default_rng(0), []
    for _ in range(30):
        labels, margins = joined(*bell_curves(1, -6)(random, clean, 2))
        evaluation = evaluation_of({"all": (labels, margins)}, 9.4, random)
        if evaluation.overall.recall.undefined:
            shares.append((sigmoid(margins) >= evaluation.measured_at).mean())
    assert len(shares) > 25
    assert least <= min(shares) <= max(shares) <= most


@pytest.mark.parametrize("noise", [0, 4.2])
def test_a_bank_with_no_fraud_has_undefined_metrics_with_the_reason(banks, noise):
    evaluation = evaluation_of(banks, noise, np.random.default_rng(0))
    auc = evaluation.banks["spotless"].roc_auc
    assert auc.value is None
    assert "no fraud" in auc.undefined
    assert evaluation.worst_bank == "south"
    north, south = (evaluation.banks[bank].roc_auc.value for bank in ("north", "south"))
    assert evaluation.size_weighted["roc_auc"].value == pytest.approx((9300 * north + 3200 * south) / 12500)


def test_a_member_sees_nothing_of_another_bank(banks):
    evaluation = evaluation_of(banks)
    seen = evaluation.seen_by("north")
    assert (seen.overall, seen.banks) == (evaluation.overall, {"north": evaluation.banks["north"]})
    assert (seen.size_weighted, seen.worst_recall) == ({}, None)
    assert "south" not in seen.model_dump_json()
    assert evaluation.seen_by(None).banks == {}


@pytest.mark.parametrize(
    ("draw", "clean", "fraud", "noise", "widest"),
    [
        (blatant_or_hidden, 20_000, 70, 9.4, 0.96),
        (bell_curves(2, -8), 20_000, 70, 9.4, 0.78),
        (bell_curves(2.5, -7), 20_000, 300, 9.4, 0.55),
        (bell_curves(4, -8), 1500, 440, 9.4, 0.34),
        (bell_curves(1.5, -3.8), 20_000, 1600, 9.4, 0.17),
        (bell_curves(2.5, -7), 5000, 70, 0, 0.26),
    ],
    ids=["few, blatant", "few, faint", "some", "near perfect", "many", "no noise"],
)
def test_intervals_cover_the_truth_and_are_no_wider_than_the_noise_calls_for(draw, clean, fraud, noise, widest):
    """9.4 is the noise of five banks that each spend all of ε = 1."""
    random, covered, widths = np.random.default_rng(0), [], []
    labels, margins = joined(*draw(random, 20 * clean, 20 * fraud))
    truths = {"average_precision": metrics.average_precision_score(labels, margins)}
    truths["roc_auc"] = metrics.roc_auc_score(labels, margins)
    for _ in range(TRIALS):
        evaluation = evaluation_of({"all": joined(*draw(random, clean, fraud))}, noise, random)
        alerts = margins >= np.log(evaluation.measured_at / (1 - evaluation.measured_at))
        truths |= {"recall": alerts[labels == 1].mean(), "precision": labels[alerts].sum() / max(alerts.sum(), 1)}
        found = {name: getattr(evaluation.overall, name) for name in truths}
        if all(it.value is not None for it in found.values()):
            covered.append([it.low <= truths[name] <= it.high for name, it in found.items()])
            widths.append(found["average_precision"].high - found["average_precision"].low)
    print(f"\n{len(widths)} defined, width {np.mean(widths):.2f}, coverage {np.mean(covered, axis=0).round(2)}")
    assert np.mean(covered, axis=0).min() >= 0.85
    assert len(widths) > 0.7 * TRIALS
    assert np.mean(widths) < widest
