import numpy as np
import pytest

from participant.privacy.clipping import clipped_sum
from participant.privacy.snapshot import Records, Snapshot
from participant.work import prepare
from shared.models.encoder import Encoder
from shared.models.encoder_terms import Ramp, Slope
from shared.models.linear import LinearModel
from shared.queries.counts import ReleasedCounts
from shared.queries.newton import Curvature, Gradient
from shared.schema import Column

RANDOM = np.random.default_rng(0)
VALUES, LABELS = RANDOM.normal(size=(200, 1)), RANDOM.random(200) < 0.3
ENCODER = Encoder(terms=(Slope(input=0, centre=0, spread=1), Ramp(input=0, start=0, width=1)), reach=2)
WEIGHTS, SCALES = np.array([-1, 0.5, 0.3]), np.array([0.4, 1, 2])


def model(weights):
    return LinearModel(inputs=(Column(name="amount"),), encoder=ENCODER, intercept=weights[0], weights=weights[1:])


def log_likelihood(weights):
    margins = model(weights).margins(VALUES)
    return LABELS @ margins - np.logaddexp(0, margins).sum()


def total(query, records):
    return clipped_sum(prepare(query, None), Snapshot(records, b"secret").blocks("all"))


@pytest.mark.parametrize("customers", [(), (np.arange(200) % 9, list("abcdefghi"))], ids=["row", "customer"])
def test_unclipped_they_are_the_derivatives_of_the_log_likelihood(customers):
    records, steps = Records(VALUES, LABELS, *customers), np.diag(SCALES) * 1e-4

    def slopes(at):
        return np.array([log_likelihood(at + step) - log_likelihood(at - step) for step in steps]) / 2e-4

    asked = {"model": model(WEIGHTS), "scales": SCALES, "clip": 1e6}
    bends = np.array([slopes(WEIGHTS - step) - slopes(WEIGHTS + step) for step in steps]) / 2e-4
    assert total(Gradient(**asked), records) == pytest.approx(slopes(WEIGHTS), rel=1e-4)
    assert Curvature(**asked).unpack(total(Curvature(**asked), records)) == pytest.approx(bends, rel=1e-4)


@pytest.mark.parametrize("customers", [(), (np.zeros(1, dtype=np.intp), ["a"])], ids=["row", "customer"])
def test_the_squeeze_comes_before_the_clip_and_can_be_undone(customers):
    fraud, asked = Records(np.array([[3.0]]), np.array([True]), *customers), {"model": model(WEIGHTS), "scales": SCALES}
    plain, query = total(Gradient(**asked, clip=1e6), fraud), Gradient(**asked, clip=1e6, squeeze=0.25)
    squeezed = total(query, fraud)
    assert query.axis @ squeezed == pytest.approx(query.axis @ plain / 4)
    assert query.stretched(squeezed, 4) == pytest.approx(plain)
    clipped = total(Gradient(**asked, clip=0.01, squeeze=0.25), fraud)
    assert clipped == pytest.approx(0.01 * squeezed / np.linalg.norm(squeezed))


def test_curvature_from_a_sample_of_the_sure_rows_is_that_of_all():
    rows = Records(np.random.default_rng(1).normal(size=(100_000, 1)), np.zeros(100_000, dtype=bool))
    asked = {"model": model(np.array([-6, 2, 1])), "scales": SCALES, "clip": 1e6}
    whole, sampled = (total(Curvature(**asked, sure=sure), rows) for sure in (None, 4))
    assert 0 < np.linalg.norm(sampled - whole) < 0.02 * np.linalg.norm(whole)


def test_customers_are_never_sampled_as_their_digests_are_no_secret():
    customers = Records(VALUES, LABELS, np.arange(200), [f"customer {number}" for number in range(200)])
    asked = {"model": model(np.array([-6, 2, 1])), "scales": SCALES, "clip": 1e6}
    np.testing.assert_array_equal(*(total(Curvature(**asked, sure=sure), customers) for sure in (None, 0)))


def test_a_banks_offset_follows_its_fraud_rate_and_fades_under_noise():
    high, low = ReleasedCounts(97_000, 3000, 10).offset(0.01), ReleasedCounts(99_800, 200, 10).offset(0.01)
    assert low < 0 < ReleasedCounts(970, 30, 200).offset(0.01) < high / 5
    assert ReleasedCounts(99_000, 1000, 10).offset(0.01) == pytest.approx(0)
