import numpy as np
import pytest

from coordinator.learners.scorecard_fit import DAMPING, Fit
from shared.arrays import sigmoid
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Slope
from shared.models.linear import LinearModel
from shared.protocol.work import Estimate
from shared.queries.newton import Gradient
from shared.schema import Column

NOISE = 1e-4


def stepped(sources, step, fraud_rate=0.001):
    """A fit after one round, whose gradient asks for `step` in the terms' scaled weights."""
    fit = Fit(np.ones(len(sources)), np.array(sources), fraud_rate, units=1e6, rounds=14)
    encoder = Encoder(terms=[Slope(input=source, centre=0, spread=1) for source in sources])
    inputs = (Column(name="amount"), Column(name="age"))
    model = LinearModel(inputs=inputs, encoder=encoder, intercept=fit.weights[0], weights=fit.weights[1:])
    gradient = Estimate(np.array([0, *step]) * DAMPING * NOISE, NOISE)
    fit.advance(Gradient(model=model, scales=fit.scales, clip=1), gradient)
    return fit


@pytest.mark.parametrize("fraud_rate", [0.001, 0.5, 0.999])
def test_the_intercept_keeps_the_mean_probability_as_the_weights_grow(fraud_rate):
    fit = stepped([0, 1], [1.5, -1.5], fraud_rate)
    margins = fit.weights[0] + np.random.default_rng(0).normal(size=(200_000, 2)) @ fit.weights[1:]
    assert margins.std() > 1
    assert sigmoid(margins).mean() == pytest.approx(fraud_rate, rel=0.1)
    assert sigmoid(-margins).mean() == pytest.approx(1 - fraud_rate, rel=0.1)


def test_a_small_weight_fades_less_in_a_column_that_matters():
    _, _, beside_a_large_one, alone = stepped([0, 0, 1], [2.5, 0.3, 0.3]).best
    assert 0 < alone < beside_a_large_one / 4
