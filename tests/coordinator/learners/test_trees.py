import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import fedvigil
from participant.tables import conform, from_frame
from shared.arrays import sigmoid
from shared.models.file import ModelFile


def payments(seed, rows):
    """Fraud needs two things at once, or shows in a low tail, a blank or a flag: little of it is a straight line."""
    random = np.random.default_rng(seed)
    amount, age = random.lognormal(4, 1, rows), random.normal(45, 12, rows)
    channel, unknown = random.choice(["web", "shop", "phone"], rows), random.random(rows) < 0.05
    flagged = random.random(rows) < 0.04
    odds = -5 + 5 * ((amount > 150) & (channel == "web")) + 4 * (age < 25) + 4 * unknown + 4 * flagged
    columns = {"amount": amount, "age": age, "channel": channel, "flagged": flagged, "constant": np.ones(rows)}
    columns["income"] = pl.Series(np.where(unknown, np.nan, random.lognormal(8, 1, rows))).fill_nan(None)
    return pl.DataFrame(columns | {"fraud": random.random(rows) < sigmoid(odds)}), odds


def train(folder, frames, **options):
    result = fedvigil.simulate(frames, label="fraud", out=folder, model="trees", editions=False, **options)
    return result, ModelFile.parse(result.model.read_text())


@pytest.mark.parametrize(("options", "shortfall"), [({"privacy": False, "rounds": 30}, 0.01), ({"rounds": 12}, 0.05)])
def test_trees_come_close_to_the_true_odds(tmp_path, options, shortfall):
    result, file = train(tmp_path, [payments(seed, 10_000)[0] for seed in range(3)], **options)
    new, odds = payments(9, 20_000)
    margins = file.model.margins(conform(from_frame(new, "new"), file.agreed_schema).matrix(file.model.inputs))
    assert roc_auc_score(new["fraud"], margins) > roc_auc_score(new["fraud"], odds) - shortfall
    assert sigmoid(margins).mean() == pytest.approx(new["fraud"].mean(), rel=0.4)
    assert result.rounds == options["rounds"]
    assert result.epsilon is None if "privacy" in options else 0.95 < result.epsilon <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"privacy": False},
        {"epsilon": 0.01},
        {"epsilon": 1000},
        {"privacy_unit": "institution"},
        {"secure_aggregation": True},
        {"attack": "scale", "aggregator": "mean"},
    ],
    ids=str,
)
def test_tiny_banks_with_no_fraud_still_end_with_a_model(tmp_path, options):
    frames = [payments(seed, 30)[0].with_columns(fraud=False) for seed in range(3)]
    _, file = train(tmp_path, frames, rounds=2, **options)
    assert np.isfinite(file.model.margins(np.full((1, len(file.model.inputs)), np.nan))).all()
