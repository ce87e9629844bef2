import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from fedvigil import simulate
from participant.bank import Bank
from participant.privacy.snapshot import Records, Snapshot
from shared.arrays import sigmoid
from shared.protocol.task import Task
from tests.consortium import make_records
from tests.participant.edition.bank import payments
from tests.privacy.neighbours import SECRET

LENIENT = {"allow_no_privacy": True, "run_epsilon": 1000, "lifetime_epsilon": 10_000}
FULL_LENGTH = {"rounds": 20, "evaluation": {"early_stopping": False}}


@pytest.fixture(autouse=True)
def known_holdout(monkeypatch):
    monkeypatch.setattr("participant.bank.Snapshot", lambda records, secret: Snapshot(records, SECRET))


def train(members, **options):
    members.submit(**{"model": "logistic"} | options)
    view = members.finish()
    assert view.state == "finished", view.reason
    return members.model()


def notes(members):
    return " ".join(members.view().notes)


def auc(model, records=None):
    records = records or make_records(99, rows=5000)
    return roc_auc_score(records.labels, model.margins(records.values))


@pytest.mark.parametrize(("l1", "l2", "weight"), [(0.02, 0.0, None), (0.02, 0.05, 4.0)], ids=["L1", "elastic net"])
def test_without_privacy_the_coefficients_are_scikit_learns_on_the_pooled_rows(consortium, l1, l2, weight):
    members = consortium(**LENIENT)
    unlike = [(6000, (2.0, 0.3, 0.0)), (3000, (0.5, 1.5, 0.2)), (1000, (3.0, -1.0, -0.5))]
    members.records = {name: make_records(at, *unlike[at]) for at, name in enumerate(members.names)}
    training = {"l1": l1, "l2": l2} | ({"rebalance": "class-weights", "fraud_weight": weight} if weight else {})
    model = train(members, privacy=False, aggregator="mean", training=training, **FULL_LENGTH)

    blocks = [block for records in members.records.values() for block in Snapshot(records, SECRET).blocks("training")]
    design = np.vstack([model.encoder.design(block.values) for block in blocks])
    labels = np.concatenate([block.labels for block in blocks])
    weights = np.where(labels, weight or 1, 1)
    oracle = LogisticRegression(C=1 / (l1 + l2) / weights.sum(), l1_ratio=l1 / (l1 + l2), solver="saga", tol=1e-6)
    oracle.fit(design, labels, sample_weight=weights)
    print(model.weights, oracle.coef_, model.intercept, oracle.intercept_)
    assert model.weights == pytest.approx(oracle.coef_[0], abs=0.01)
    assert model.weights[2] == oracle.coef_[0, 2] == 0
    assert model.intercept == pytest.approx(oracle.intercept_[0] - np.log(weight or 1), abs=0.01)


def test_a_very_large_epsilon_approaches_the_result_without_privacy(consortium):
    members, rows = consortium(**LENIENT), make_records(99).values
    exact, noised = (train(members, **FULL_LENGTH | privacy) for privacy in ({"privacy": False}, {"epsilon": 1000}))
    print(exact.coefficients(), noised.coefficients())
    assert np.abs(sigmoid(exact.margins(rows)) - sigmoid(noised.margins(rows))).mean() < 0.02
    assert auc(noised) == pytest.approx(auc(exact), abs=0.002)


def test_the_mlp_learns_what_no_line_can(consortium):
    def crossed(seed):
        values = make_records(seed).values
        return Records(values, values[:, 0] * values[:, 1] > 0.7)

    members = consortium(**LENIENT)
    members.records = {name: crossed(seed) for seed, name in enumerate(members.names)}
    model = train(members, model="mlp", privacy=False, rounds=10, training={"batch_size": 64})
    assert auc(model, crossed(99)) > 0.97


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        ({}, {"model": "mlp", "training": {"rebalance": "smote", "client_fraction": 0.6}}),
        ({}, {"training": {"rebalance": "class-weights", "l1": 0.02, "batch_size": 1000}}),
        ({"allow_shared_noise": True}, {"secure_aggregation": True}),
    ],
    ids=["smote, sampled", "class weights, batches", "masked"],
)
def test_a_private_run_learns_and_spends_its_budget_and_no_more(consortium, policy, options):
    members = consortium(**policy)
    assert auc(train(members, rounds=6, **options)) > 0.8
    assert all(0.95 < bank.privacy.epsilon <= 1 for bank in members.view().banks)


def test_top_k_learns_and_reports_the_bytes_saved(consortium):
    members = consortium(**LENIENT)
    training = {"top_k": 0.1, "hidden": [20]}  # 101 parameters, of which 11 go, with their places in 2 numbers
    assert auc(train(members, model="mlp", privacy=False, rounds=4, training=training)) > 0.85
    assert f"sent {12 * 13 * 8:,} bytes of updates in place of {12 * 101 * 8:,}" in notes(members)


def test_institutions_learn_with_a_clip_that_comes_down_to_their_updates(consortium):
    members = consortium(5, protect_institution=True, **LENIENT)
    training = {"clip": 5.0, "adaptive_clip": True, "learning_rate": 0.01}
    train(members, privacy_unit="institution", epsilon=1000, rounds=12, training=training)
    clips = [Task.model_validate_json(it.task).work.clip for it in members.rounds() if it.stage == "training"]
    print(clips)
    assert clips[0] == 5
    assert clips[-1] < 3


def test_a_run_that_turns_bad_is_flagged_stopped_and_rolled_back(consortium):
    class Turncoat(Bank):
        def compute(self, task, work, *rest):
            sums = super().compute(task, work, *rest)
            if work.kind == "train" and work.first_epoch >= 2 * work.epochs:
                sums["update"] = np.array([0.0, 0.0, 1e5, 0.0])
            return sums

    members = consortium(**LENIENT)
    members.restart("bank-0", bank_class=Turncoat)
    model = train(members, privacy=False, aggregator="mean", rounds=30, evaluation={"every": 2, "patience": 4})
    assert auc(model) > 0.85
    for said in ("AP fell suddenly", "poisoned update", "stopped early, after round 6", "version after round 2"):
        assert said in notes(members)


def test_a_run_says_when_sampling_gave_up_its_tolerance(tmp_path):
    frame = payments(0, rows=400)
    options = {"model": "logistic", "rounds": 2, "training": {"client_fraction": 0.4}}
    run = simulate(frame, banks=5, label="fraud", out=tmp_path, editions=False, **options).run
    assert "asked 2 of 5 banks, and so withstood 0 dishonest, not 1" in " ".join(run.notes)


def test_a_penalty_that_leaves_nothing_is_pointed_out(consortium):
    members = consortium()
    assert not any(train(members, training={"l1": 50}).weights)
    assert "left no weight" in notes(members)


def test_a_network_too_large_to_send_fails_before_anything_is_spent(consortium):
    members = consortium()
    members.submit(model="mlp", training={"hidden": [512, 512]})
    view = members.finish()
    assert (view.state, view.privacy.epsilon) == ("failed", 0)
    assert "choose narrower layers" in view.reason
