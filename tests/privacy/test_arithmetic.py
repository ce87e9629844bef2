"""Valid tasks that aim at floating-point arithmetic.

BLAS rounds a row according to its place in a matrix, and one unit's presence moves every later row. So each bank here
holds one row many times over, and the task puts a threshold within the rounding error of that row's result.
"""

import numpy as np
import pytest

from participant.privacy.gate import Gate
from participant.privacy.snapshot import Records, Snapshot
from participant.work import perform
from shared.arrays import coarse
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Blank
from shared.models.flat import Network
from shared.models.linear import LinearModel
from shared.models.mlp import MlpModel
from shared.models.tree import Tree
from shared.models.trees import TreeModel
from shared.queries.counts import ReleasedCounts
from shared.queries.newton import Curvature, Gradient
from shared.queries.scores import ScoreHistogram
from tests.privacy.mock_coordinator import make_terms, measure, train
from tests.privacy.neighbours import COLUMNS, SECRET

TERMS, SIZES = 40, range(14)

# A row's products as a bank would get them if it left out one rounding or both. Exact ones cannot be split.
AIMS = [np.matmul, lambda rows, weights: coarse(rows, 1) @ weights, lambda rows, weights: rows @ coarse(weights, 0)]


def copies(rows, fraud=True):
    return Records(np.zeros((rows, 4), order="F"), np.full(rows, fraud))


def shifts(work, fraud=True):
    """How far each further row moves what the gate adds noise to."""
    terms, exact = make_terms(), []
    for rows in SIZES:
        gate = Gate(Snapshot(copies(rows, fraud), SECRET), terms, work.cost(terms))
        gate._add_noise = lambda values, *settings: exact.append(values) or values
        perform(work, gate, terms, ReleasedCounts(100, 10, 1))
    return np.linalg.norm(np.diff(exact, axis=0), axis=1)


def encoder_of(random, reach=None, scale=1):
    return Encoder(terms=[Blank(input=0, offset=at, scale=scale) for at in random.uniform(-8, 8, TERMS)], reach=reach)


def linear(random, reach=None):
    return LinearModel(
        inputs=COLUMNS, encoder=encoder_of(random, reach), weights=random.normal(size=TERMS), intercept=0
    )


def mlp(random):
    parameters = random.normal(size=Network(TERMS, (8,)).size)
    return MlpModel(inputs=COLUMNS, encoder=encoder_of(random), hidden=(8,), parameters=parameters)


def stumps(random):
    trees = [Tree(splits=(), values=(value,)) for value in random.normal(size=TERMS)]
    return TreeModel(inputs=COLUMNS, base=0, trees=trees, typical=(None,) * 4)


@pytest.mark.parametrize("make", [linear, lambda random: linear(random, reach=3), mlp, stumps])
def test_an_edge_within_rounding_error_of_a_score_moves_no_other_row(make):
    for seed in range(4):
        model = make(np.random.default_rng(seed))
        edge = max(model.margins(copies(rows).values).max() for rows in SIZES[1:])
        query = ScoreHistogram(model=model, edges=(edge,), spread="even")
        assert 0.5 < shifts(measure(query)).max() <= 1 + 1e-9


@pytest.mark.parametrize("aim", AIMS)
def test_huge_weights_that_cancel_move_no_other_rows_gradient(aim):
    for seed in range(3):
        random = np.random.default_rng(seed)
        encoder = encoder_of(random, scale=1e3)
        row, weights = encoder.design(copies(1).values), random.uniform(-5e5, 5e5, (TERMS, 1))
        weights -= row.T * (row @ weights) / (row @ row.T)
        model = LinearModel(inputs=COLUMNS, encoder=encoder, weights=weights[:, 0], intercept=-aim(row, weights)[0, 0])
        # Within the clip, so that any error in a residual shows.
        query = Gradient(model=model, scales=(1,) + (1e-6,) * TERMS, clip=2)
        assert np.ptp(shifts(measure(query))) < 1e-12


@pytest.mark.parametrize("aim", AIMS)
def test_a_sampling_step_within_rounding_error_of_a_score_moves_no_other_rows_curvature(aim):
    for seed in range(3):
        model = linear(np.random.default_rng(seed))
        margin = aim(model.encoder.design(copies(16).values), np.array(model.weights)[:, None])[0, 0]
        model = model.rescaled(5 - margin, 1)
        query = Curvature(model=model, scales=(1,) + (1e-6,) * TERMS, clip=2, sure=5 - np.log(2))
        assert np.ptp(shifts(measure(query))) < 1e-12


@pytest.mark.parametrize("aim", AIMS)
@pytest.mark.parametrize("hidden", [(1,), (16, 8)])
def test_a_kink_within_rounding_error_of_a_rows_input_moves_no_other_rows_gradient(hidden, aim):
    for seed in range(3):
        random = np.random.default_rng(seed)
        encoder, network = encoder_of(random), Network(TERMS, hidden)
        (weights, biases), *_ = network.layers(parameters := random.normal(size=network.size))
        biases[:] = -aim(encoder.design(copies(16).values), weights)[0]
        work = train(encoder, hidden=hidden, parameters=parameters, clip=1e-6)
        assert shifts(work).max() <= work.clip * (1 + 1e-9)


def test_a_norm_that_float32_would_lose_is_still_clipped():
    # The residual is 1e-24, whose square is 0 in float32, and the last layer's input is 1e24.
    network = Network(1, (1, 1, 1, 1))
    parameters = np.array([1e6, 0, 1e6, 0, 1e6, 0, 1e6, 0, 0, -55])
    work = train(Encoder(terms=[Blank(input=0, offset=-1)]), hidden=network.hidden, parameters=parameters, clip=1e-6)
    assert shifts(work, fraud=False) == pytest.approx(work.clip, rel=1e-9, abs=0)
