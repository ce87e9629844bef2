"""What every rule must do, and each classic rule against an independent computation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from coordinator.aggregation.combine import combine
from coordinator.aggregation.registry import RULES
from shared.options.registry import AGGREGATORS

ROBUST = [name for name, entry in AGGREGATORS.items() if entry.is_robust]


@pytest.fixture(scope="session")
def aggregate(as_readings):
    def run(rule, values, sizes=None, sigma=0.0, tolerance=None):
        sizes = np.ones(len(values)) if sizes is None else sizes
        return combine(as_readings(values, sizes, sigma), rule, tolerance, {})

    return run


@pytest.mark.parametrize("rule", ROBUST)
@settings(max_examples=40)
@given(
    banks=st.integers(3, 14),
    length=st.sampled_from([1, 2, 40]),
    reach=st.sampled_from([0, 1e-300, 1, 3, 10, 100, 1e4, 1e30]),
    claim=st.sampled_from([1, 10, 1e3, 1e30]),
    together=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_a_minority_cannot_drag_the_aggregate_far(aggregate, rule, banks, length, reach, claim, together, seed):
    random, liars = np.random.default_rng(seed), (banks - 1) // 2
    values, sizes = 5 + random.standard_normal((banks, length)), random.uniform(1, 10, banks)
    values[:liars] = reach * random.choice([-1, 1], (1 if together else liars, length))
    sizes[:liars] = claim
    combined = aggregate(rule, values, sizes, tolerance=liars)
    honest = values[liars:]
    diameter = np.linalg.norm(honest[:, None] - honest, axis=2).max()
    assert np.linalg.norm(combined.reading["g"].mean - honest.mean(axis=0)) <= 12 * diameter
    assert combined.reading.size <= 2 * banks * sizes[liars:].max()
    assert all(0 <= finding.anomaly <= 100 for finding in combined.findings.values())


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("banks", [1, 2, 4, 7])
@pytest.mark.parametrize("value", [0.0, -2.5, 1e30])
def test_banks_that_agree_get_their_value_and_no_blame(aggregate, rule, banks, value):
    combined = aggregate(rule, np.full((banks, 3), value), np.arange(1, banks + 1))
    np.testing.assert_allclose(combined.reading["g"].mean, value)
    assert sum(finding.weight for finding in combined.findings.values()) == pytest.approx(1)
    assert all(finding.suspicion.score == 0 for finding in combined.findings.values())


@pytest.mark.parametrize("rule", RULES)
def test_the_order_of_arrival_changes_no_bit(as_readings, rule):
    random = np.random.default_rng(0)
    readings = as_readings(random.standard_normal((9, 20)), random.uniform(1, 9, 9), sigma=1.0)
    first, second = (combine(order, rule, None, {}) for order in (readings, dict(reversed(readings.items()))))
    assert first.reading["g"].mean.tobytes() == second.reading["g"].mean.tobytes()
    assert first.findings == second.findings


@pytest.mark.parametrize("rule", RULES)
def test_the_stated_noise_is_about_right_and_never_much_too_low(aggregate, rule):
    random = np.random.default_rng(1)
    sizes = np.geomspace(10, 100, 10)
    estimate = aggregate(rule, random.standard_normal((10, 4000)) / sizes[:, None], sizes, sigma=1.0).reading["g"]
    lowest = 0.3 if AGGREGATORS[rule].is_coordinate_wise else 0.95
    assert lowest < estimate.mean.std() / estimate.noise < 1.05


@pytest.mark.parametrize(("banks", "asked", "used"), [(3, None, 0), (4, None, 1), (10, None, 3), (10, 1, 1), (4, 3, 1)])
def test_the_tolerance_follows_the_banks_that_answered(aggregate, banks, asked, used):
    assert aggregate("default", np.eye(banks), tolerance=asked).tolerance == used
    assert aggregate("mean", np.eye(banks), tolerance=asked).tolerance == 0


def test_the_mean_is_plain_fedavg(aggregate):
    values, sizes = np.random.default_rng(2).standard_normal((5, 4)), [1, 2, 3, 4, 1e6]
    reading = aggregate("mean", values, sizes).reading
    np.testing.assert_allclose(reading["g"].mean, np.average(values, axis=0, weights=sizes))
    assert reading.size == sum(sizes)


@pytest.mark.parametrize("banks", [7, 10])
def test_the_coordinate_rules_match_numpy_and_scipy(aggregate, banks):
    values = np.random.default_rng(3).standard_normal((banks, 6))
    np.testing.assert_allclose(aggregate("median", values).reading["g"].mean, np.median(values, axis=0))
    np.testing.assert_allclose(aggregate("trimmed-mean", values).reading["g"].mean, stats.trim_mean(values, 0.3))


def test_the_geometric_median_matches_a_general_optimiser(aggregate):
    values = np.random.default_rng(4).standard_exponential((9, 5))
    best = optimize.minimize(lambda point: np.linalg.norm(values - point, axis=1).sum(), values.mean(axis=0)).x
    np.testing.assert_allclose(aggregate("geometric-median", values).reading["g"].mean, best, atol=1e-3)


@pytest.mark.parametrize("rule", ["multi-krum", "distance-drop"])
def test_a_dropping_rule_averages_all_but_the_furthest(aggregate, rule):
    combined = aggregate(rule, [[0], [1], [2], [3], [4], [50], [-60]], [1, 1, 1, 1, 2, 1, 1])
    assert combined.reading["g"].mean == pytest.approx([14 / 6])


def test_distance_weights_are_the_inverse_mean_distance_to_the_four_nearest(aggregate):
    findings = aggregate("distance-weight", [[0], [1], [2], [3], [4], [14]]).findings
    inverses = 4 / np.array([10, 7, 6, 7, 10, 46])
    np.testing.assert_allclose([finding.weight for finding in findings.values()], inverses / inverses.sum())
