import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from participant.edition.ranking import alerted, rank
from participant.holdings import records_of
from participant.privacy.snapshot import Snapshot
from shared.errors import DataError
from tests.participant.edition.bank import SCHEMA, Built, consortium_file, payments

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def frame():
    late = pl.col("day") >= 19_880
    return payments(0, rows=12_000, theirs=0.01).with_columns(
        old=pl.col("ours") + pl.col("theirs") + 3 * late,
        desk=pl.when(pl.col("channel") == "shop").then(pl.lit(MARKUP)).otherwise("channel"),
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory, frame):
    options = {"incumbent": "old", "value": "amount", "segment": "desk", "time": "day", "time_unit": "day"}
    return Built(tmp_path_factory.mktemp("bank"), frame, bank=f"N{MARKUP}", alert_rate=0.02, **options)


def test_figures_are_exact_and_come_from_the_runs_own_holdout(built, frame):
    holdout = frame.filter(Snapshot(records_of(built.table, SCHEMA.columns), b"secret").held_out)
    caught = holdout.top_k(int(0.02 * len(holdout)), by="old").filter("fraud")
    found = built.report.holdout.detectors["incumbent"]
    assert (built.report.holdout.rows, built.report.holdout.frauds) == (len(holdout), holdout["fraud"].sum())
    assert found.average_precision.value == pytest.approx(average_precision_score(holdout["fraud"], holdout["old"]))
    assert found.roc_auc == pytest.approx(roc_auc_score(holdout["fraud"], holdout["old"]))
    assert (found.frauds_caught, found.value_caught) == pytest.approx((len(caught), caught["amount"].sum()))


def test_segments_and_periods_each_divide_the_holdout(built):
    report = built.report
    assert sum(it.rows for it in report.segments) == sum(it.rows for it in report.drift) == report.holdout.rows
    caught = sum(it.detectors["edition"].frauds_caught for it in report.segments)
    assert caught == pytest.approx(report.holdout.detectors["edition"].frauds_caught)
    assert report.latest.rows == report.drift[-1].rows


def test_drift_shows_in_the_detector_that_drifted_and_no_other(built):
    stability = built.report.drift[-1].stability
    assert stability["incumbent"] > 1
    assert stability["edition"] < 0.15


def test_the_threshold_fills_the_capacity_and_is_in_the_editions_file(built):
    assert built.report.threshold.alert_rate == pytest.approx(0.02, abs=0.001)
    assert built.file.threshold == built.report.threshold.score


def test_the_page_has_its_plots_within_it_and_keeps_text_as_text(built):
    page = built.page.read_text()
    assert page.count('role="img"') == 2
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "src=" not in page


def test_with_no_fraud_the_metrics_are_undefined_and_say_why(tmp_path):
    built = Built(tmp_path, payments(0, ours=0.0), value="amount", segment="channel", time="day", time_unit="day")
    assert built.report.holdout.detectors["edition"].roc_auc is None
    assert "undefined: there is no fraud" in built.page.read_text()


@pytest.mark.parametrize("share", [0.0, 0.0007])
def test_a_bank_with_too_few_frauds_to_learn_from_keeps_the_consortiums_threshold(tmp_path, share):
    built = Built(tmp_path, payments(0, ours=share), consortium_file().model_copy(update={"threshold": 0.07}))
    assert built.file.threshold == built.report.threshold.score == 0.07


def test_frauds_of_few_customers_give_a_wider_interval_than_as_many_of_their_own(tmp_path):
    def width(frame):
        found = Built(tmp_path, frame, unit="customer", incumbent="ours").report.holdout.detectors["incumbent"]
        return found.average_precision.high - found.average_precision.low

    repeated = pl.concat([payments(0, rows=1500, ours=0.1).with_row_index("customer")] * 9)
    assert width(repeated) > 1.5 * width(repeated.drop("customer").with_row_index("customer"))


def test_a_missing_report_column_is_named(tmp_path):
    with pytest.raises(DataError, match=r"no value column 'amuont'\. Did you mean 'amount'"):
        Built(tmp_path, payments(0), value="amuont")


def test_tied_scores_are_not_ranked_by_their_order():
    scores, labels = np.array([2.0, 1, 1, 1, 1, 0]), np.array([True, True, False, False, False, False])
    assert alerted(scores, 0.5).tolist() == [1, 0.5, 0.5, 0.5, 0.5, 0]
    assert rank(scores, labels).roc_auc == pytest.approx(roc_auc_score(labels, scores))
