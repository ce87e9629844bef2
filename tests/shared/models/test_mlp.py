import numpy as np
import pytest
from pydantic import ValidationError

from shared.models.flat import Network
from shared.models.mlp import MlpModel
from tests.participant.queries.hostile import COLUMNS, ODD_NUMBERS
from tests.participant.training.tasks import ENCODER, NUMBERS, make_records


def make_model(encoder=ENCODER, scale=1.0):
    parameters = np.random.default_rng(0).uniform(-scale, scale, Network(encoder.width, (8, 4)).size)
    return MlpModel(inputs=COLUMNS, encoder=encoder, hidden=(8, 4), parameters=tuple(parameters))


def test_a_rows_effects_add_up_to_its_distance_from_the_typical_row():
    model, values = make_model(ENCODER.model_copy(update={"terms": NUMBERS})), make_records().values
    effects = model.explained(values)[1]
    assert effects.sum(axis=1) == pytest.approx(model.margins(values) - model.margins(np.zeros((1, 5))), abs=1e-4)
    assert effects[:, :2].any()
    assert not effects[:, 2:].any()


def test_a_rows_score_is_finite_and_to_the_last_bit_its_own():
    model, values = make_model(scale=1e6), make_records(3000).values
    values[:11, 0] = ODD_NUMBERS
    margins = model.margins(values)
    assert np.isfinite(margins).all()
    assert np.array_equal(margins[3:], model.margins(values[3:]))
    assert model.margins(values[:0]).shape == (0,)


def test_parameters_must_fit_the_layers():
    with pytest.raises(ValidationError, match="the layers need 97 parameters"):
        MlpModel.model_validate(make_model().model_dump() | {"parameters": (0.0,)})


def test_rescaling_moves_every_score_alike():
    model, values = make_model(), make_records().values
    assert model.rescaled(-1.0, 2.0).margins(values) == pytest.approx(2 * model.margins(values) - 1)
