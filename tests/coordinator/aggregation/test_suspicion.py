import numpy as np
import pytest

from coordinator.aggregation.combine import combine
from coordinator.aggregation.suspicion import Suspicion


def flags(anomalies):
    suspicion, raised = Suspicion(), []
    for anomaly in anomalies:
        suspicion = suspicion.after(anomaly, {})
        raised.append(suspicion.flagged)
    return raised


@pytest.mark.parametrize("rule", ["default", "mean"])
@pytest.mark.parametrize("sizes", [[2e4, 1e4, 5e4], [2e4, 30, 5e4, 1e3, 9e5], [30, 30, *np.geomspace(1e2, 1e6, 18)]])
def test_a_persistent_attacker_is_named_and_a_tiny_noisy_bank_is_not(as_readings, rule, sizes):
    random, sizes, suspicion, named = np.random.default_rng(0), np.array(sizes), {}, set()
    for number in range(30):
        values = 1e-3 + 50 * random.standard_normal((len(sizes), 30)) / sizes[:, None]
        values[0] *= -10 if number else 1
        findings = combine(as_readings(values, sizes, sigma=50), rule, None, suspicion).findings
        suspicion = {bank: finding.suspicion for bank, finding in findings.items()}
        named |= {bank for bank, it in suspicion.items() if it.flagged}
    assert named == {"b00"}


def test_it_takes_three_wild_rounds_and_quiet_ones_wear_them_off():
    assert flags([1, 100, 100, 100, 1, 1]) == [False, False, False, True, True, False]


def test_a_long_clean_record_buys_no_credit():
    assert flags([0.5] * 50 + [100] * 3)[-1]


def test_a_credible_difference_in_the_counts_excuses_as_much_later():
    assert not any(flags([4] * 30))
    assert flags([1] + [4] * 30)[-1]
    assert flags([4] + [12] * 30)[-1]
    assert flags([100] + [4] * 30)[-1]
