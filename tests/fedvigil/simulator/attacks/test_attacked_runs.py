"""Whole runs, in which two of seven banks attack."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import fedvigil
from fedvigil.simulator.attacks.registry import ATTACKS
from shared.arrays import sigmoid


def bank(seed):
    random = np.random.default_rng(seed)
    values = random.standard_normal((4000, 6))
    is_fraud = random.random(len(values)) < sigmoid(values @ [2, -1.5, 1, 0, 0, 0] - 3)
    return pl.DataFrame(values).with_columns(fraud=is_fraud.astype(int))


def attacked(out, attack, **options):
    """The AUC, of which the true risk has 0.93, and the run."""
    banks, unseen = [bank(seed) for seed in range(7)], bank(99)
    options = {"rounds": 6, "editions": False} | options
    result = fedvigil.simulate(banks, label="fraud", out=out, attack=attack, attackers=2, **options)
    return roc_auc_score(unseen["fraud"], fedvigil.load_model(result.model).decision_function(unseen)), result


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_default_rule_holds_and_blames_no_honest_bank(tmp_path, attack):
    auc, result = attacked(tmp_path, attack)
    assert auc > 0.88
    flagged = {it.bank for it in result.run.banks if it.flagged}
    assert flagged <= set(result.attackers)
    if attack in ("scale", "signflip", "ipm", "alie"):
        assert flagged == set(result.attackers)


def test_the_mean_does_not_hold(tmp_path):
    # A wrecked model points anywhere, and now and then the right way.
    assert any(attacked(tmp_path, "signflip", aggregator="mean")[0] < 0.8 for _ in range(5))


@pytest.mark.parametrize("attack", ["signflip", "ipm"])
def test_forged_sparse_updates_are_well_formed_and_do_not_win(tmp_path, attack):
    auc, result = attacked(tmp_path, attack, model="logistic", training={"top_k": 0.5})
    assert auc > 0.85
    assert not any(it.refused for it in result.run.banks)
