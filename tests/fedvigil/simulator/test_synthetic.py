import numpy as np

from fedvigil.simulator.synthetic import write_consortium
from participant.features import load


def test_a_seed_fixes_the_banks_and_they_fit_the_agreed_schema(tmp_path):
    made = [write_consortium(tmp_path / name, 3, 3000, seed) for name, seed in (("a", 1), ("b", 1), ("c", 2))]
    first, again, other = (load(consortium.banks[0], consortium.schema) for consortium in made)
    assert first.missing == ()
    assert first.frame.equals(again.frame)
    assert not first.frame.equals(other.frame)
    assert len({len(load(bank, made[0].schema)) for bank in made[0].banks}) == 3


def test_launderers_are_rare_and_no_one_feature_finds_every_pattern(tmp_path):
    consortium = write_consortium(tmp_path, banks=1, accounts=32_000)
    bank = load(consortium.held_back, consortium.schema)
    assert 0.01 < bank.labels.mean() < 0.06
    top = np.argsort(-np.nan_to_num(bank.matrix(consortium.schema.columns)), axis=0)[: bank.labels.sum()]
    assert 0.15 < bank.labels[top].mean(axis=0).max() < 0.6
