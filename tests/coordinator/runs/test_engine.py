import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from coordinator.access.standing import reinstate, suspend
from coordinator.learners.registry import LEARNERS
from coordinator.runs.engine import Engine
from coordinator.runs.submission import cancel_run
from coordinator.runs.versions import current_version, publish
from participant.privacy.snapshot import Records
from shared.errors import Conflict, Invalid
from tests.consortium import SCHEMA, make_records


def test_a_run_learns_within_its_budget_and_logs_every_contribution(consortium, database_location):
    group = consortium(5, location=database_location)
    group.submit()
    view = group.finish()

    fresh = make_records(99)
    assert view.state == "finished"
    assert roc_auc_score(fresh.labels, group.model().margins(fresh.values)) > 0.85
    assert all(0.95 < bank.privacy.epsilon <= 1 for bank in view.banks)
    assert view.tolerance == 1
    last = [it for it in group.contributions() if it.round == view.round]
    assert sum(it.weight for it in last) == pytest.approx(1)
    assert all(it.anomaly is not None for it in last)
    assert view.published_version == group.versions()[-1].number


def test_a_new_engine_at_every_round_carries_on_from_the_database_alone(consortium):
    group = consortium()
    group.submit()
    while group.step().state == "running":
        group.engine = Engine(group.database)
    assert group.view().state == "finished"
    numbers = [version.number for version in group.versions()]
    assert numbers == list(range(1, len(numbers) + 1))


def test_a_silent_bank_costs_one_deadline_and_can_come_back(consortium):
    group = consortium()
    group.submit(rounds=5)
    group.until("training")
    number = group.view().round

    assert group.step("bank-0").round == number
    group.pass_deadline()
    assert group.task("bank-0")
    assert group.step("bank-0").round == number + 2, "though it polled, the next round does not wait for it again"
    assert group.finish().state == "finished"
    states = [it.state for it in group.contributions("bank-0")[number:]]
    assert states[:3] == ["missed", "missed", "accepted"]


def test_without_a_quorum_the_run_fails_and_names_the_banks(consortium):
    group = consortium()
    group.submit(quorum=3)
    group.until("training")
    view = group.finish("bank-1")
    assert view.state == "failed"
    assert "bank-1: no release" in view.reason
    assert view.published_version is None


def test_a_missing_column_is_named_before_any_budget_is_spent(consortium):
    group = consortium()
    group.restart("bank-2", schema=SCHEMA.model_copy(update={"columns": SCHEMA.columns[:2]}))
    group.submit(quorum=3)
    view = group.finish()
    assert view.state == "failed"
    assert "bank-2: this bank does not offer ['noise']" in view.reason
    assert [group.bank(name).ledger.lifetime_mu2("retail") for name in group.names] == [0, 0, 0]


def test_a_bank_with_no_fraud_trains_like_any_other(consortium):
    group = consortium()
    clean = group.records["bank-0"]
    group.records["bank-0"] = Records(clean.values, np.zeros_like(clean.labels))
    group.submit()
    assert group.finish().state == "finished"
    assert {it.state for it in group.contributions("bank-0")} == {"accepted"}


def test_a_banks_auc_without_fraud_is_undefined_with_the_reason(consortium):
    group = consortium(allow_no_privacy=True)
    clean = group.records["bank-0"]
    group.records["bank-0"] = Records(clean.values, np.zeros_like(clean.labels))
    group.submit(privacy=False)
    auc = group.finish().evaluation.banks["bank-0"].roc_auc
    assert auc.value is None
    assert "fraud" in auc.undefined


def test_cancelling_stops_the_run_and_tells_the_banks(consortium):
    group = consortium()
    group.submit()
    group.until("training")
    with group.database.write() as transaction:
        cancel_run(transaction, "operator", group.run)
    assert group.task("bank-0") is None
    assert group.step().state == "cancelled"
    assert group.bank("bank-0").ledger.open_runs() == ()


def test_a_suspended_bank_is_not_asked_until_it_is_reinstated(consortium):
    group = consortium()
    group.submit(rounds=5)
    group.until("training")
    number = group.view().round
    with group.database.write() as transaction:
        suspend(transaction, "operator", "bank-0", "under investigation")
    group.step()
    with group.database.write() as transaction:
        reinstate(transaction, "operator", "bank-0", "cleared")
    assert group.finish().state == "finished"
    states = {it.round: it.state for it in group.contributions("bank-0")}
    assert [states.get(number + later) for later in range(3)] == ["refused", None, "accepted"]


def test_an_earlier_version_can_be_promoted_and_a_failed_run_leaves_it_published(consortium):
    group = consortium()
    first = group.submit()
    group.finish()
    with group.database.write() as transaction:
        publish(transaction, first, 1, "operator", "roll back")
        with pytest.raises(Conflict, match="already finished"):
            cancel_run(transaction, "operator", first)
    group.submit()
    assert group.finish("bank-0", "bank-1").state == "failed"
    with group.database.read() as connection:
        current = current_version(connection)
    assert (current.run, current.number) == (first, 1)


def test_a_learner_that_breaks_down_fails_its_own_run_only(consortium, monkeypatch):
    def broken(context):
        raise np.linalg.LinAlgError("singular")
        yield

    monkeypatch.setitem(LEARNERS, "trees", broken)
    group = consortium()
    group.submit(model="trees")
    assert "singular" in group.finish().reason
    group.submit()
    assert group.finish().state == "finished"


def test_a_member_sees_only_its_own_figures(consortium):
    group = consortium()
    group.submit()
    group.finish()
    text = group.view("bank-1").model_dump_json()
    assert "bank-1" in text
    assert "bank-0" not in text


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"aggregator": "best"}, "no aggregator 'best'"),
        ({"quorum": 4}, "the quorum is 4"),
        ({"tolerance": 2}, "needs 5 banks"),
        ({"tolerance": 1, "aggregator": "mean"}, "the mean withstands no"),
        ({"secure_aggregation": True, "tolerance": 1}, "3 groups of 3"),
        ({"secure_aggregation": True, "aggregator": "median"}, "masks hide"),
        ({"secure_aggregation": True, "model": "mlp", "training": {"top_k": 0.1}}, "masks would not cancel"),
        ({"aggregator": "median", "model": "mlp", "training": {"top_k": 0.1}}, "most of a top_k update"),
        ({"training": {"local_epochs": 2}}, "training.local_epochs is for"),
        ({"model": "mlp", "quorum": 3, "training": {"client_fraction": 0.5}}, "a round asks 2 banks"),
        ({"review": {"rules": [{"feature": "nightshare", "sign": "positive"}]}}, "the schema does not have"),
        ({"model": "trees", "review": {"rules": [{"feature": "amount", "bound": 1}]}}, "could never hit"),
    ],
)
def test_a_run_that_cannot_keep_its_promises_is_refused_at_submission(consortium, options, reason):
    with pytest.raises(Invalid, match=reason):
        consortium().submit(**options)


def test_a_bank_that_was_suspended_during_the_counts_stays_out_of_that_run(consortium):
    group = consortium(4)
    group.submit()
    group.clients["bank-0"].step()
    with group.database.write() as transaction:
        suspend(transaction, "operator", "bank-0", "an inquiry")
    group.until("training")
    with group.database.write() as transaction:
        reinstate(transaction, "operator", "bank-0", "cleared")
    view = group.finish()
    assert (view.state, view.banks[0].state) == ("finished", "left")


def test_a_budget_with_room_for_one_run_is_promised_to_one_at_a_time(consortium):
    group = consortium(lifetime_epsilon=1.1)
    cancelled = group.submit()
    group.step()
    with group.database.write() as transaction:
        cancel_run(transaction, "operator", cancelled)
    first, _ = group.submit(), group.submit()
    group.step()
    second = group.step()
    assert (second.state, second.privacy.epsilon) == ("failed", 0)
    assert "bank-1: this would take the bank's lifetime total" in second.reason
    assert group.view("bank-0").reason == "round 0 (offer) needed 2 banks and got 0"
    group.run = first
    assert group.finish().state == "finished"


def test_a_runs_tolerance_is_that_of_its_weakest_round(consortium):
    group = consortium(4)
    group.submit(model="logistic", training={"client_fraction": 0.5})
    view = group.finish()
    assert (group.rounds()[-1].tolerance, view.tolerance) == (1, 0)
