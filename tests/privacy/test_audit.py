"""The empirical audit, small. At ε = 10 a few hundred trials are enough to tell the builds apart."""

import pytest

from benchmarks.privacy_audit import audit
from benchmarks.privacy_audit_cases import CASES

EPSILON, TRIALS = 10, 300
CONFIDENCE = 1 - 1e-5  # conservative: a sound gate fails far more rarely even than this


@pytest.mark.parametrize("case", CASES)
def test_the_best_attack_comes_near_the_claim_and_does_not_pass_it(case):
    assert 1.5 < audit(CASES[case], EPSILON, TRIALS, CONFIDENCE).epsilon <= EPSILON


@pytest.mark.parametrize("build", ["half the noise", "no clip"])
@pytest.mark.parametrize("case", ["Gradient, customer", "Local update, institution"])
def test_the_audit_catches_a_broken_build(case, build):
    assert audit(CASES[case], EPSILON, TRIALS, CONFIDENCE, build).epsilon > EPSILON
