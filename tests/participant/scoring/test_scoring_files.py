import csv
from datetime import date

import polars as pl
import pytest

from participant.scoring.files import score_file
from participant.scoring.scorer import Scorer
from participant.tables import Log, Source, delimited, from_frame
from shared.errors import DataError, SettingsError
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Blank, Level, Slope
from shared.models.file import ModelFile
from shared.models.linear import LinearModel
from shared.recipe import RECIPE_COLUMN, Recipe
from shared.schema import Column
from tests.scoring_cases import model_text, models
from tests.scoring_cases import rows as raw_rows

MODEL = LinearModel(
    inputs=(Column(name="amount"), Column(name="=city", kind="category", categories=("Oslo", "Rome"))),
    encoder=Encoder(terms=[Slope(input=0, centre=10, spread=10), Blank(input=0), Level(input=1, code=1)]),
    weights=(1, 0.5, 2),
    intercept=-3,
)
SCORER = Scorer(ModelFile.parse(model_text(MODEL)))


def scored(folder, text, scorer=SCORER, log=None, **options):
    (folder / "rows.csv").write_text(text)
    score_file(scorer, Source(path=folder / "rows.csv", log=log), folder / "scores.csv", **options)
    with (folder / "scores.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_reasons_name_what_raised_the_score_most_first(tmp_path):
    rows = scored(tmp_path, "amount,=city\n5,Oslo\n9500.129,Rome\n,Rome\n")
    assert [[row[f"reason_{rank}"] for rank in (1, 2, 3)] for row in rows] == [
        ["", "", ""],
        ["amount: 9500.13", "'=city: Rome", ""],
        ["'=city: Rome", "amount: blank", ""],
    ]
    assert [row["alert"] for row in rows] == ["0", "1", "1"]


def test_reasons_show_answers_in_words_and_numbers_in_few_figures():
    inputs, terms = (Column(name="x"), Column(name="new", kind="boolean")), [Blank(input=0, offset=-1)]
    terms.append(Blank(input=1, offset=-0.5))
    model = LinearModel(inputs=inputs, encoder=Encoder(terms=terms), weights=(1, 0.5), intercept=0)
    frame = pl.DataFrame({"x": [0.012345, -12.0, 0.0, 1e307, None], "new": [True, False, None, True, True]})
    found = Scorer(ModelFile.parse(model_text(model))).score(from_frame(frame))
    assert found["reason_1"].to_list() == ["x: 0.0123", "x: -12", "x: 0", "x: 1e+307", "x: blank"]
    assert found["reason_2"].to_list() == ["new: yes", "new: no", "new: blank", "new: yes", "new: yes"]
    assert found["reason_3"].is_null().all()


def test_kept_columns_keep_their_text_and_cannot_run_as_formulas(tmp_path):
    text = "amount,=city,note,score\n1.50,Oslo,=1+1,007\n-2.50,Oslo, @cmd,8\n"
    rows = scored(tmp_path, text, keep=["AMOUNT", "note", "score", "=city"], reasons=0)
    assert list(rows[0]) == ["amount", "note", "input_score", "'=city", "score", "alert"]
    assert [list(row.values())[:3] for row in rows] == [["1.50", "'=1+1", "007"], ["-2.50", "' @cmd", "8"]]


def test_many_batches_come_out_in_order_in_either_format(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 200)
    text = "amount,=city\n" + "".join(f"{number},Oslo\n" for number in range(200))
    rows = scored(tmp_path, text, keep=["amount"])
    assert [row["amount"] for row in rows] == list(map(str, range(200)))
    score_file(SCORER, Source(path=tmp_path / "rows.csv"), tmp_path / "scores.parquet")
    assert pl.read_parquet(tmp_path / "scores.parquet")["score"].to_list() == [float(row["score"]) for row in rows]
    queue = scored(tmp_path, text, keep=["amount"], alerts_only=True)
    assert queue == [row for row in reversed(rows) if row["alert"] == "1"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("amount,=city\n" + "1,Oslo\n" * 200 + "x,Oslo\n", "line 202"),
        ("amount\n1\n", "lacks '=city'"),
        ("amount,=city\n", "no rows"),
    ],
)
def test_a_fault_leaves_the_earlier_scores_untouched(tmp_path, monkeypatch, text, fault):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 200)
    (tmp_path / "scores.csv").write_text("earlier")
    with pytest.raises(DataError, match=fault):
        scored(tmp_path, text)
    assert (tmp_path / "scores.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_the_input_is_never_overwritten(tmp_path):
    with pytest.raises(SettingsError, match="would change the input"):
        score_file(SCORER, Source(path=tmp_path / "rows.csv"), tmp_path / "rows.csv")


def test_a_log_is_scored_by_account_with_the_recipes_words(tmp_path):
    encoder = Encoder(terms=[Slope(input=0, centre=0, spread=1)])
    model = LinearModel(inputs=(Column(name="near_threshold_share_7d"),), encoder=encoder, weights=(5,), intercept=-3)
    scorer = Scorer(ModelFile.parse(model_text(model, recipe=Recipe())))
    text = "time,account,counterparty,amount\n2024-01-01,DE1,,9500\n2024-01-02,DE1,,20\n2024-01-02,DE2,,20\n"
    rows = scored(tmp_path, text, scorer, Log(amounts="signed", as_of=date(2024, 1, 3)))
    assert [(row["account"], row["reason_1"]) for row in rows] == [
        ("DE1", "share of amounts just under the reporting threshold in the last 7 days: 50%"),
        ("DE2", ""),
    ]
    with pytest.raises(DataError, match="made from a transaction log"):
        scored(tmp_path, text, scorer)
    with pytest.raises(DataError, match="is not the agreed recipe"):
        scored(tmp_path, f"near_threshold_share_7d,{RECIPE_COLUMN}\n1,{Recipe(near=0.2).fingerprint}\n", scorer)


@pytest.mark.parametrize("kind", ["scorecard", "mlp", "trees", "edition"])
def test_a_rows_score_and_reasons_are_the_same_alone_and_among_many(monkeypatch, kind):
    monkeypatch.setattr("participant.scoring.scorer.PIECE_ROWS", 1001)
    scorer, few = Scorer(ModelFile.parse(model_text(models()[kind]))), raw_rows(10)
    alone = pl.concat(scorer.score(from_frame(row)) for row in few.iter_slices(1))
    many = from_frame(pl.concat([few] * 250))
    assert scorer.score(many).equals(pl.concat([alone] * 250))
    assert scorer.score(many, reasons=0)["score"].to_list() == alone["score"].to_list() * 250
