import math
import sys
from importlib import import_module

import mpmath
import pytest

from shared.accounting import Cost, delta_at, epsilon_of, mu2_for
from shared.mechanism import calibrate


@pytest.fixture
def oracle():
    return pytest.importorskip("dp_accounting") if sys.version_info >= (3, 15) else import_module("dp_accounting")


@pytest.mark.parametrize("delta", [1e-3, 1e-6, 1e-9, 1e-12])
@pytest.mark.parametrize("epsilon", [0.01, 0.25, 1, 4, 8, 50])
def test_calibration_agrees_with_dp_accounting(oracle, epsilon, delta):
    sigma = oracle.get_sigma_gaussian(epsilon, delta)
    assert mu2_for(epsilon, delta) == pytest.approx(sigma**-2, rel=1e-7)
    assert epsilon_of(sigma**-2, delta) == pytest.approx(oracle.get_epsilon_gaussian(sigma, delta), rel=1e-7)


def test_adding_up_mu2_agrees_with_composing_loss_distributions(oracle):
    sigmas = [25.0, 14.0, 14.0, *[16.0] * 10, 9.0]
    composed = oracle.pld.PLDAccountant(value_discretization_interval=1e-4)
    for sigma in sigmas:
        composed.compose(oracle.GaussianDpEvent(sigma))
    assert epsilon_of(sum(sigma**-2 for sigma in sigmas), 1e-6) == pytest.approx(composed.get_epsilon(1e-6), rel=1e-5)


@pytest.mark.parametrize("epsilon", [0.01, 1, 30, 500, 1000, 100_000])
def test_rounding_errs_on_the_safe_side(epsilon):
    mu2 = mu2_for(epsilon, 1e-6)
    with mpmath.workdps(60):
        mu = mpmath.sqrt(mu2)
        exact = mpmath.ncdf(mu / 2 - epsilon / mu) - mpmath.exp(epsilon) * mpmath.ncdf(-mu / 2 - epsilon / mu)
    assert 0.999e-6 < exact <= 1e-6
    assert epsilon * (1 - 1e-6) < epsilon_of(mu2, 1e-6) <= epsilon
    assert delta_at(math.sqrt(mu2), epsilon) == pytest.approx(float(exact), rel=1e-5)


def test_nothing_released_costs_nothing():
    assert epsilon_of(0.0, 1e-6) == 0


def test_the_default_lifetime_holds_twelve_default_runs():
    assert int(mu2_for(4, 1e-6) / mu2_for(1, 1e-6)) == 12


def test_training_and_holdout_cost_the_larger_of_their_totals():
    assert (Cost.on("all", 1) + Cost.on("training", 4) + Cost.on("holdout", 2)).mu2 == 5


@pytest.mark.parametrize("sharers", [1, 4, 499])
@pytest.mark.parametrize("mu2", [1e-12, 0.003, 1.0, 1500.0])
def test_the_grid_is_a_fine_power_of_two_that_the_sensitivity_covers(mu2, sharers):
    mechanism = calibrate(3.0, 400, mu2, "row", sharers)
    assert math.log2(mechanism.grid).is_integer()
    assert mechanism.grid <= mechanism.sigma * 2**-20
    assert mechanism.grid == calibrate(3.0, 400, mu2, "row").grid
    assert 3.0 + mechanism.grid * 20 <= mechanism.sensitivity < 3.001
    assert (mechanism.sensitivity / mechanism.sigma) ** 2 == pytest.approx(mu2 * sharers)
