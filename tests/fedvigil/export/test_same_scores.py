"""Every way of scoring gives the same scores for the same raw rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa
from sklearn.metrics import get_scorer

import fedvigil
from fedvigil.export.files import write_export
from participant.scoring.scorer import Scorer
from participant.scoring.versions import Versions
from participant.tables import Source
from shared.errors import SettingsError
from tests.scoring_cases import INPUTS, expected_scores, model_text, models, rows, serving

MODELS, ROWS = models(), rows()
STRANGER = ROWS.head(1).with_columns(shop=pl.lit("never seen"))


@pytest.fixture
def saved(tmp_path):
    def save(kind):
        (tmp_path / "model.json").write_text(model_text(MODELS[kind]))
        ROWS.write_csv(tmp_path / "rows.csv")
        return tmp_path / "model.json", Source(path=tmp_path / "rows.csv")

    return save


def assert_right(kind, scores):
    expected = expected_scores(MODELS[kind], ROWS)
    assert expected.std() > 0.02
    # The MLP rounds its activations, and its export does not.
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-5 if kind == "mlp" else 1e-9)


@pytest.mark.parametrize("kind", ["scorecard", "edition"])
def test_the_command_line_in_a_fresh_process(cli, saved, tmp_path, kind):
    model, source = saved(kind)
    cli("score", model, source.path, "--out", tmp_path / "scores.csv")
    assert_right(kind, pl.read_csv(tmp_path / "scores.csv")["score"])


@pytest.mark.parametrize("kind", MODELS)
def test_python_on_polars_and_pandas(saved, kind):
    model = fedvigil.load_model(saved(kind)[0])
    for frame in (ROWS.select(reversed(ROWS.columns)), pd.DataFrame(ROWS.to_dict(as_series=False))):
        scores = model.predict_proba(frame)
        assert_right(kind, scores[:, 1])
        assert_right(kind, 1 - scores[:, 0])
        np.testing.assert_array_equal(model.predict(frame), scores[:, 1] >= 0.3)
    assert get_scorer("roc_auc")(model, frame, model.predict(frame)) == pytest.approx(1)
    assert model.predict_proba(ROWS.clear()).shape == (0, 2)
    assert model.explain(ROWS.clear()).height == 0


@pytest.mark.parametrize("kind", MODELS)
def test_the_local_api(tmp_path, kind):
    versions = Versions(tmp_path)
    versions.adopt(versions.add(model_text(MODELS[kind])).stem)
    with serving(versions) as client:
        batch = client.post("/scores", json={"rows": ROWS.to_dicts()}).json()["rows"]
        single = client.post("/score", json={"row": ROWS.row(0, named=True)}).json()
    assert_right(kind, [row["score"] for row in batch])
    assert (single["score"], single["reasons"]) == (pytest.approx(batch[0]["score"]), batch[0]["reasons"])


@pytest.mark.parametrize("kind", MODELS)
def test_onnx_runtime(saved, tmp_path, kind):
    model, source = saved(kind)
    write_export(Scorer.open(model), tmp_path / "model.onnx", source)
    frame = pl.concat([ROWS, STRANGER]).with_columns(
        pl.col("online").replace_strict({"yes": 1, "No": 0, "TRUE": 1, "0": 0}, default=None)
    )
    feed = {
        column.name: (cells.fill_null("") if column.kind == "category" else cells.cast(pl.Float64)).to_numpy()
        for column, cells in zip(INPUTS, frame, strict=True)
    }
    scores, alerts = (
        pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "model.onnx").run(["score", "alert"], feed)
    )
    assert_right(kind, scores[:-1])
    np.testing.assert_array_equal(alerts, scores >= 0.3)
    assert np.isnan(scores[-1])


@pytest.mark.parametrize("kind", ["scorecard", "logistic"])
def test_sql_on_sqlite_and_postgresql(saved, tmp_path, database_location, kind):
    model, source = saved(kind)
    write_export(Scorer.open(model), tmp_path / "model.sql", source, table="new rows")
    url = database_location if isinstance(database_location, str) else f"sqlite:///{database_location}"
    frame = pl.concat([ROWS, STRANGER]).with_row_index("number")
    kinds = (sa.Integer, sa.Double, sa.Integer, sa.Text, sa.Text, sa.Text)
    table = sa.Table("new rows", sa.MetaData(), *map(sa.Column, frame.columns, kinds, strict=True))
    with sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool).begin() as database:
        table.create(database)
        database.execute(table.insert(), frame.to_dicts())
        query = (tmp_path / "model.sql").read_text(encoding="utf-8") + "ORDER BY number"
        scores = [row.score for row in database.execution_options(no_parameters=True).exec_driver_sql(query)]
    assert_right(kind, np.array(scores[:-1], dtype=float))
    assert scores[-1] is None


@pytest.mark.parametrize(
    ("kind", "name", "fault"),
    [("trees", "m.sql", "Write .onnx"), ("scorecard", "m.sql", "hashes 'shop'"), ("scorecard", "m.pkl", "no format")],
)
def test_an_export_that_could_not_be_right_is_refused(saved, tmp_path, kind, name, fault):
    with pytest.raises(SettingsError, match=fault):
        write_export(Scorer.open(saved(kind)[0]), tmp_path / name)
    assert not (tmp_path / name).exists()
