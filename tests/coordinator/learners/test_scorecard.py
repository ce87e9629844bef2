import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from coordinator.learners.calibration import calibration
from coordinator.learners.scorecard import scorecard
from participant.privacy.snapshot import Records
from shared.arrays import sigmoid
from shared.protocol.work import Estimate, Reading
from shared.queries.scores import ScoreHistogram
from shared.schema import Column
from tests.coordinator.learners.one_bank import play

COLUMNS = (
    *(Column(name=name) for name in ("amount", "age", "income", "noise")),
    Column(name="channel", kind="category", categories=("card", "cash", "wire")),
)


def payments(seed, rows, customers=0):
    """Fraud shows in a heavy tail, at both ends of a range, in a blank and in a category."""
    random = np.random.default_rng(seed)
    amount, age, channel = random.lognormal(4, 1, rows), random.normal(45, 12, rows), random.integers(0, 3, rows)
    income = np.where(random.random(rows) < 0.1, np.nan, random.lognormal(8, 1, rows))
    odds = np.log(amount) - 9.5 + np.abs(age - 45) / 7 + 2 * np.isnan(income) + 1.5 * (channel == 2)
    values = np.column_stack([amount, age, income, random.normal(size=rows), channel])
    owners = (np.arange(rows) % customers, list(map(str, range(customers)))) if customers else ()
    return Records(values, random.random(rows) < sigmoid(odds), *owners), odds


def train(records, **options):
    _, context, cost = play(scorecard, COLUMNS, records, **options)
    return context.outbox.candidate, cost, context.terms.cap


@pytest.mark.parametrize(
    ("options", "shortfall"),
    [
        ({"privacy": False}, 0.006),
        ({"epsilon": 1000}, 0.008),
        ({"epsilon": 1}, 0.015),
        ({"epsilon": 2, "privacy_unit": "customer"}, 0.045),
    ],
    ids=str,
)
def test_it_comes_close_to_the_true_odds_and_its_scores_are_probabilities(options, shortfall):
    candidate, _, _ = train(payments(0, 30_000, 3000 if "privacy_unit" in options else 0)[0], **options)
    new, odds = payments(1, 20_000)
    margins = candidate.model.margins(new.values)
    assert roc_auc_score(new.labels, margins) > roc_auc_score(new.labels, odds) - shortfall
    assert sigmoid(margins).mean() == pytest.approx(new.labels.mean(), rel=0.35)
    assert candidate.evaluation.overall.roc_auc.value == pytest.approx(roc_auc_score(new.labels, margins), abs=0.15)


@pytest.mark.parametrize("rows", [1, 300, 60_000])
@pytest.mark.parametrize("options", [{}, {"rounds": 1}, {"epsilon": 0.01}, {"privacy_unit": "institution"}], ids=str)
def test_it_spends_the_whole_budget_and_no_more(rows, options):
    _, cost, cap = train(payments(0, rows)[0], **{"rounds": 3} | options)
    assert 0.95 * cap < cost.mu2 <= cap


@pytest.mark.parametrize("privacy", [True, False])
@pytest.mark.parametrize("magnitude", [0, 1e-300, 1, 1e6, 1e30])
@pytest.mark.parametrize("honest_rounds", [0, 1, 5])
def test_any_finite_aggregates_lead_to_valid_tasks_and_a_finite_model(privacy, magnitude, honest_rounds):
    random, records, rounds = np.random.default_rng(0), payments(0, 2000)[0], iter(range(99))

    def tamper(reading):
        if next(rounds) < honest_rounds:
            return reading
        forged = {
            name: Estimate(random.uniform(-magnitude, magnitude, len(it.mean)), it.noise)
            for name, it in reading.sums.items()
        }
        return Reading(reading.size, forged)

    candidate, cost, cap = train(records, tamper=tamper, privacy=privacy, rounds=4)
    assert np.isfinite(candidate.model.margins(records.values)).all()
    assert cost.mu2 <= cap


@pytest.mark.parametrize(("noise", "expected"), [(0.0, (1.2, 1.25)), (3.0, (1.2, 1.25)), (1e6, (0.0, 1.0))])
def test_calibration_undoes_a_known_distortion_unless_noise_hides_it(noise, expected):
    random, model = np.random.default_rng(0), train(payments(0, 50)[0], rounds=1)[0].model
    query = ScoreHistogram(model=model, edges=tuple(np.linspace(-10, 6, 65)))
    margins = random.normal(-5, 2, 200_000)
    labels = random.random(len(margins)) < sigmoid(1.2 + 1.25 * margins)
    counts = [np.bincount(np.searchsorted(query.edges, margins[labels == it]), minlength=query.bins) for it in (0, 1)]
    released = query.encode(np.array(counts)[:, ::-1] * 1.0) + random.normal(0, noise, query.length)
    assert calibration(query, Estimate(released, noise), 1.0) == pytest.approx(expected, abs=0.1)
