import lightgbm
import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError
from sklearn.metrics import average_precision_score

from participant.edition import boosting
from participant.edition.recipe import train_alone
from participant.tables import conform, from_frame
from shared.arrays import sigmoid
from shared.errors import ModelFileError
from shared.models.registry import AnyModel
from tests.participant.edition.bank import SCHEMA, Built, consortium_file, payments


def matrix(frame):
    table = conform(from_frame(frame, "new"), SCHEMA)
    return table.matrix(SCHEMA.columns), table.labels


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("bank"), payments(0, rows=20_000))


def test_an_edition_catches_its_own_pattern_and_one_that_the_bank_has_never_seen(built):
    values, labels = matrix(payments(1, rows=20_000, theirs=0.02))
    alone = train_alone(SCHEMA.columns, built.table.matrix(SCHEMA.columns), built.table.labels)
    alone, consortium, edition = (
        average_precision_score(labels, model.margins(values))
        for model in (alone, built.consortium.model, built.file.model)
    )
    assert edition > max(alone, consortium) + 0.2


def test_an_editions_scores_are_calibrated_on_the_banks_own_mix(built):
    values, labels = matrix(payments(2, rows=50_000))
    scores = sigmoid(built.file.model.margins(values))
    assert scores.sum() == pytest.approx(labels.sum(), rel=0.2)
    assert scores[scores > 0.3].mean() == pytest.approx(labels[scores > 0.3].mean(), abs=0.1)


def test_an_edition_says_whose_it_is_and_no_task_can_carry_it(built):
    assert (built.file.edition_of, built.file.privacy) == ("North", None)
    assert "must not leave" in built.file.notice
    assert built.path.stat().st_mode & 0o077 == 0
    with pytest.raises(ValidationError):
        TypeAdapter(AnyModel).validate_json(built.file.model.model_dump_json())


def test_an_editions_effects_add_up_to_its_margins_but_for_a_constant(built):
    values, _ = matrix(payments(3, rows=300, theirs=0.1))
    assert np.ptp(built.file.model.margins(values) - built.file.model.explained(values)[1].sum(axis=1)) < 1e-9


def test_an_edition_is_not_built_on_an_edition(built, tmp_path):
    with pytest.raises(ModelFileError, match="already the edition of North"):
        Built(tmp_path, payments(0), built.file)


def test_a_consortium_model_that_is_wrong_about_the_banks_fraud_does_not_drag_it_down(tmp_path):
    found = Built(tmp_path, payments(0, rows=20_000), consortium_file(sign=-1, input=1)).report.holdout.detectors
    assert found["consortium"].average_precision.value < 0.05
    assert found["edition"].average_precision.value > found["alone"].average_precision.value - 0.1


@pytest.mark.parametrize(("rows", "rate"), [(2000, 0.0), (1, 0.0), (40, 1.0), (1000, 0.002)])
def test_a_bank_with_too_little_to_learn_from_scores_as_the_consortium_does(tmp_path, rows, rate):
    built = Built(tmp_path, payments(0, rows=rows, ours=rate))
    values, _ = matrix(payments(1, rows=200, theirs=0.2))
    assert built.file.model.margins(values) == pytest.approx(built.consortium.model.margins(values))
    assert "too few frauds or clean rows" in built.page.read_text()


def test_converted_trees_score_as_lightgbm_does(monkeypatch):
    values, labels = matrix(payments(0, ours=0.1))
    values[labels & (values[:, 3] > 0), 3] = np.nan
    values[::50, 2] = np.nan
    values[::70, 1] = -np.inf
    boosters, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *given: boosters.append(train(*given)) or boosters[0])
    model = boosting.boost(SCHEMA.columns, values, labels, np.zeros(len(labels)), np.zeros(len(labels)))
    assert {split.input for tree in model.trees for split in tree.splits} == {0, 1, 2, 3}
    assert model.margins(values) - model.base == pytest.approx(boosters[0].predict(values, raw_score=True))
