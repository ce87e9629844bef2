"""What the default rule does beyond bounding one round's influence."""

import numpy as np
import pytest

from coordinator.aggregation.combine import combine

LENGTH = 40
SIZES = np.geomspace(1e3, 1.5e4, 10)[[4, 8, 1, 0, 2, 3, 5, 6, 7, 9]]
DIRECTION = np.ones(LENGTH) / np.sqrt(LENGTH)
NOISE_LENGTH = np.sqrt(LENGTH)


@pytest.fixture
def play(as_readings):
    """Run rounds in which each bank's sum is noise of σ = 1 plus its row of `pushes`; the truth is 0."""

    def run(pushes, rounds=1, rule="default", remembers=True, noisy=1.0):
        random, suspicion, played = np.random.default_rng(0), {}, []
        for _ in range(rounds):
            sums = pushes + noisy * random.standard_normal((len(SIZES), LENGTH))
            played.append(combine(as_readings(sums / SIZES[:, None], SIZES, 1.0), rule, None, suspicion))
            if remembers:
                suspicion = {bank: finding.suspicion for bank, finding in played[-1].findings.items()}
        return played

    return run


def pushing(banks, noise_lengths):
    return np.outer(np.arange(len(SIZES)) < banks, noise_lengths * NOISE_LENGTH * DIRECTION)


def shift(played):
    """Along the push, in noise lengths of a sum."""
    return np.mean([it.reading["g"].mean @ DIRECTION for it in played]) * SIZES.sum() / NOISE_LENGTH


def test_honest_banks_of_very_uneven_size_lose_little_precision(play):
    errors = [np.std([it.reading["g"].mean for it in play(0.0, 20, rule)]) for rule in ("default", "mean")]
    assert errors[0] < 1.15 * errors[1]


def test_three_banks_in_league_move_the_aggregate_little_more_than_one(play):
    one, three = (shift(play(pushing(banks, 2), 20, remembers=False)) for banks in (1, 3))
    assert 0 < three < 1.5 * one


def test_a_gross_lie_moves_the_aggregate_less_than_a_modest_one(play):
    modest, gross = (shift(play(pushing(3, push), 20, remembers=False)) for push in (2, 20))
    assert abs(gross) < modest / 4


def test_a_bias_that_hides_in_each_rounds_noise_is_cut_back_over_the_rounds(play):
    forgetful, mindful = (shift(play(pushing(3, 0.6), 30, remembers=it)[10:]) for it in (False, True))
    assert mindful < 0.7 * forgetful


def test_banks_that_send_the_same_values_get_no_weight(play):
    noisy = (np.arange(len(SIZES)) >= 3)[:, None]
    [combined] = play(pushing(3, 1e-4) * SIZES[:, None], noisy=noisy)
    assert [finding.weight == 0 for finding in combined.findings.values()] == [True] * 3 + [False] * 7


def test_tiny_banks_whose_steps_were_cut_short_are_not_taken_for_copies(as_readings):
    values = np.random.default_rng(0).standard_normal((10, 4000))
    combined = combine(as_readings(values, [1, 1] + [1000] * 8, sigma=1000), "default", None, {})
    assert all(finding.weight > 0 and finding.anomaly < 2 for finding in combined.findings.values())


def test_a_sum_that_changes_its_length_and_a_bank_that_joins_start_afresh(as_readings):
    first = combine(as_readings(np.eye(4), np.ones(4)), "default", None, {})
    suspicion = {bank: finding.suspicion for bank, finding in first.findings.items()}
    for values in (np.eye(5)[:4], np.eye(5)[:, :4]):
        combined = combine(as_readings(values, np.ones(len(values))), "default", None, suspicion)
        np.testing.assert_allclose(combined.reading["g"].mean, values.mean(axis=0), atol=0.05)
