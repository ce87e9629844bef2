import re

import pytest

from coordinator.learners.forecast import USEFUL, forecast
from shared.errors import SettingsError
from shared.options.run import RunOptions


def outlook(size=20_000, rate=0.002, features=30, **options):
    return forecast(RunOptions(**options), [size] * 5, rate, features)


def test_the_verdict_rises_with_the_frauds():
    verdicts = [outlook(size).verdict for size in (2000, 20_000, 100_000, 1_000_000)]
    assert verdicts == ["unlikely", "doubtful", "useful", "strong"]


def test_following_any_piece_of_advice_reaches_the_next_verdict():
    advice = " ".join(outlook().advice)
    more, fewer, epsilon = (
        float(re.search(it, advice)[1]) for it in (r"(\d+)% more", r"the (\d+) fea", r"ε = ([\d.]+)")
    )
    for changed in (outlook(size=200 * (100 + more)), outlook(features=int(fewer)), outlook(epsilon=epsilon)):
        assert USEFUL <= changed.signal < 1.1 * USEFUL
    assert "by 2.0" in advice
    assert outlook(secure_aggregation=True).signal == pytest.approx(2 * outlook().signal)


def test_few_frauds_are_doubtful_even_without_noise():
    assert outlook(size=1000, privacy=False).verdict == outlook(size=1000, epsilon=1000).verdict == "doubtful"


def test_five_institutions_are_too_few_however_large():
    assert outlook(size=10**9, privacy_unit="institution").verdict == "unlikely"


@pytest.mark.parametrize("figures", [{"size": 0}, {"size": float("nan")}, {"rate": 1.0}, {"features": 0}], ids=str)
def test_impossible_figures_are_refused(figures):
    with pytest.raises(SettingsError):
        outlook(**figures)


@pytest.mark.parametrize("model", ["logistic", "mlp"])
def test_fedavg_is_promised_nothing_from_a_secure_sum(model):
    assert outlook(model=model, secure_aggregation=True).signal == outlook(model=model).signal
    assert "secure" not in " ".join(outlook(model=model).advice)


def test_noise_is_shared_only_inside_a_group():
    plain = forecast(RunOptions(), [5000] * 12, 0.01, 30)
    in_threes = forecast(RunOptions(secure_aggregation=True), [5000] * 12, 0.01, 30, groups=4)
    assert in_threes.signal == pytest.approx(2**0.5 * plain.signal)
