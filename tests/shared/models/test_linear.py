import numpy as np
import pytest
from hypothesis import given, settings
from pydantic import ValidationError

from shared.models.encoder import Encoder
from shared.models.encoder_terms import Level, Ramp, Slope
from shared.models.linear import LinearModel
from tests.participant.queries.hostile import COLUMNS, linear_models, records


@settings(max_examples=60)
@given(model=linear_models(), held=records(by_customer=True))
def test_margins_are_finite_and_are_the_intercept_plus_the_effects(model, held):
    margins, effects = model.explained(held.values)
    assert np.isfinite(margins).all()
    rounding = 1e-12 * (1 + np.abs(model.encoder.design(held.values)) @ np.abs(model.weights) + abs(model.intercept))
    assert (np.abs(margins - model.intercept - effects.sum(axis=1)) <= rounding).all()
    assert abs(model.margins(held.values[:1])[0] - margins[0]) <= rounding[0]


def test_a_coefficient_adds_up_all_the_terms_of_its_input():
    terms = (Slope(input=0, centre=100, spread=20), Ramp(input=0, start=100, width=20), Level(input=2, code=0, scale=2))
    model = LinearModel(inputs=COLUMNS, encoder=Encoder(terms=terms), weights=(1, -4, 1), intercept=0)
    assert model.coefficients() == pytest.approx({"amount": -1, "is_new": -2}, abs=0.01)
    assert model.margins(np.empty((0, len(COLUMNS)))).shape == (0,)


@pytest.mark.parametrize(("place", "weights", "reason"), [(5, (1,), "reads input 5"), (0, (1, 2), "2 weights for 1")])
def test_a_model_that_could_fail_on_records_is_refused(place, weights, reason):
    with pytest.raises(ValidationError, match=reason):
        LinearModel(inputs=COLUMNS, encoder=Encoder(terms=(Level(input=place, code=0),)), weights=weights, intercept=0)
