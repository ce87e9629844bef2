"""Exports of models that a run really made, on rows that sit on and beside their thresholds."""

import numpy as np
import polars as pl
import pytest

import fedvigil
from fedvigil.export.files import write_export
from participant.scoring.scorer import Scorer
from shared.schema import Column, Schema

CHANNELS = ("app", "branch", "web")
COLUMNS = (
    Column(name="amount"),
    Column(name="count"),
    Column(name="abroad", kind="boolean"),
    Column(name="channel", kind="category", categories=CHANNELS),
)


def cases(count, seed):
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "amount": np.where(random.random(count) < 0.1, np.nan, random.lognormal(4, 2, count)),
            "count": random.poisson(3, count).astype(float),
            "abroad": random.random(count) < 0.2,
            "channel": random.choice([*CHANNELS, "unlisted", ""], count),
        }
    )
    risk = (pl.col("amount") > 300).cast(int) + (pl.col("count") > 4) + pl.col("abroad") + (pl.col("channel") == "web")
    return frame.with_columns(fraud=risk + pl.Series(random.logistic(0, 0.3, count)) > 2)


def test_onnx_gives_the_scores_of_trained_trees_and_of_their_bank_edition(tmp_path):
    schema = Schema(label="fraud", columns=COLUMNS)
    result = fedvigil.simulate([cases(3000, 0)], schema=schema, model="trees", rounds=3, out=tmp_path / "run")
    for path in (result.model, *result.bank_models):
        model = fedvigil.load_model(path).file.model
        trees = getattr(model, "local", model).trees
        edges = np.array([split.threshold for tree in trees for split in tree.splits if split.input == 0])
        assert len(edges)
        amounts = np.concatenate([edges, np.nextafter(edges, np.inf), [np.nan, np.inf, -np.inf] * 20])
        frame = cases(len(amounts), 1).with_columns(amount=amounts)
        write_export(Scorer.open(path), tmp_path / "model.onnx")
        feed = {cells.name: cells.to_numpy() for cells in frame.drop("fraud").cast({"abroad": pl.Float64})}
        (scores,) = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "model.onnx").run(["score"], feed)
        np.testing.assert_allclose(scores, fedvigil.load_model(path).predict_proba(frame)[:, 1], rtol=0, atol=1e-9)
        assert scores.std() > 0.01
    assert model.kind == "edition"
