import pytest

from shared.errors import SettingsError
from shared.options.presets import resolve


def test_explicit_options_win_over_a_preset_and_leave_its_others():
    options = resolve({"preset": "fraud-smote", "privacy": False, "rounds": 7, "training": {"local_epochs": 4}})
    training = options.training
    assert (options.model, options.rounds, training.local_epochs) == ("mlp", 7, 4)
    assert (training.rebalance, training.client_fraction, training.learning_rate) == ("smote", 0.4, 0.01)
    assert resolve({"preset": "fraud-smote"}).training.local_epochs == 2


def test_a_presets_options_give_way_where_the_users_choices_rule_them_out():
    assert resolve({"preset": "fraud-smote"}).training.learning_rate is None
    assert resolve({"preset": "fraud-smote", "training": {"learning_rate": 0.3}}).training.learning_rate == 0.3
    assert resolve({"preset": "aml-logistic", "training": {"rebalance": "smote"}}).training.fraud_weight is None
    for choice in ({"secure_aggregation": True}, {"tolerance": 1}, {"quorum": 4}):
        assert resolve({"preset": "fraud-smote"} | choice).training.client_fraction is None


@pytest.mark.parametrize(
    ("raw", "named"),
    [
        ({"preset": "nope"}, "aml-logistic, fraud-smote"),
        ({"preset": ["fraud-smote"]}, "no preset"),
        ({"preset": "fraud-smote", "training": 3}, "training"),
        ({"preset": "fraud-smote", "training": {"smote": {"weight": 0.6}}}, "training.smote.weight"),
        ({"preset": "fraud-smote", "training": {"fraud_weight": 5}}, "never stacked"),
        ({"training": {"smote": {"ratio": 0.3}}}, "set rebalance to smote"),
        ({"training": {"client_fraction": 0}}, "training.client_fraction"),
        ({"training": {"learning_rate": float("nan")}}, "training.learning_rate"),
        ({"evaluation": {"precision": 80}}, "evaluation.precision"),
    ],
)
def test_a_bad_option_is_named(raw, named):
    with pytest.raises(SettingsError, match=named):
        resolve(raw)
