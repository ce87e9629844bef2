import numpy as np
import pytest

from coordinator.access.principals import change
from coordinator.database.tables import rounds
from coordinator.runs.readings import unmask
from coordinator.runs.stored import accepted_releases, load_run, parse_task, parse_terms
from fedvigil.simulator.direct_link import DirectLink
from participant.bank import Bank
from participant.privacy.gate import MAX_STEPS, Noised
from shared.errors import Invalid
from shared.signing import Signer


class Watched(Bank):
    """Keeps what it would have sent without masks."""

    def compute(self, task, *arguments):
        self.plain = getattr(self, "plain", {}) | {task.round: super().compute(task, *arguments)}
        return self.plain[task.round]


class Enormous(Watched):
    def compute(self, task, work, gate, terms, own):
        sums = super().compute(task, work, gate, terms, own)
        if task.rosters:
            for name, values in sums.items():
                sums[name] = Noised(np.resize([MAX_STEPS, -MAX_STEPS], len(values)) * work.grid(name, terms))
        return sums


@pytest.mark.parametrize("bank_class", [Watched, Enormous])
@pytest.mark.parametrize("options", [{}, {"privacy": False}, {"model": "logistic"}], ids=str)
def test_the_masked_sum_equals_the_plain_one_exactly(consortium, options, bank_class):
    group = consortium(4, allow_shared_noise=True, allow_no_privacy=True)
    for name in group.names:
        group.restart(name, bank_class=bank_class)
    group.submit(secure_aggregation=True, **options)
    if bank_class is Enormous:
        for _ in range(4):
            group.step()
    else:
        assert group.finish().state == "finished"

    answered = group.bank("bank-0").plain
    masked_rounds = [row for row in group.rounds() if parse_task(row.task).rosters and row.number in answered]
    assert masked_rounds
    with group.database.read() as connection:
        terms = parse_terms(load_run(connection, group.run).terms)
        for row in masked_rounds:
            releases = accepted_releases(connection, group.run, row.number)
            plain = {name: group.bank(name).plain[row.number] for name in group.names}
            for name, total in unmask(parse_task(row.task).work, list(releases.values()), terms).items():
                np.testing.assert_array_equal(total, sum(sums[name] for sums in plain.values()))
                sent, own = releases["bank-0"].sums[name].view(np.int64), plain["bank-0"][name]
                assert not np.any(sent == np.rint(own / parse_task(row.task).work.grid(name, terms)))


def test_an_impossible_sum_fails_the_run_where_no_rule_can_guard_it(consortium):
    group = consortium()
    group.restart("bank-0", bank_class=Enormous)
    group.submit(secure_aggregation=True)
    view = group.finish()
    assert (view.state, view.published_version) == ("failed", None)
    assert "larger than honest banks" in view.reason


def test_shared_noise_is_reported_with_and_without_the_honesty_assumption(consortium):
    group = consortium(5, allow_shared_noise=True)
    group.submit(secure_aggregation=True)
    view = group.finish()
    assert view.privacy.epsilon <= 1
    assert 2 < view.privacy.epsilon_if_peers_collude < 2.2
    assert view.tolerance == 0
    assert any("no robust rule" in note for note in view.notes)


@pytest.mark.parametrize(("careful", "sharers"), [({"colluders": 3}, 2), ({"allow_shared_noise": False}, 1)])
def test_every_bank_adds_enough_noise_for_the_most_careful_one(consortium, careful, sharers):
    group = consortium(5, allow_shared_noise=True)
    group.restart("bank-3", **careful)
    group.submit(secure_aggregation=True)
    group.finish()
    for name in group.names:
        charged = group.bank(name).ledger.rows(
            "SELECT DISTINCT stage = 'counts', sharers FROM releases WHERE round > 0"
        )
        assert sorted(map(tuple, charged)) == sorted({(0, sharers), (1, 1)})


@pytest.mark.parametrize("has_sent_its_key", [False, True])
@pytest.mark.parametrize("stage", ["training", "evaluation"])
def test_after_a_dropout_nothing_is_unmasked_and_the_rest_finish_within_budget(consortium, stage, has_sent_its_key):
    group = consortium(5, allow_shared_noise=True)
    group.submit(secure_aggregation=True)
    group.until(stage)
    broken = group.view().round
    if has_sent_its_key:
        group.step()
    view = group.finish("bank-4")

    assert view.state == "finished"
    assert [row.number for row in group.rounds() if row.state == "abandoned"] == [broken]
    assert [bank.bank for bank in view.banks if bank.state == "left"] == ["bank-4"]
    attempt = group.contributions("bank-0")[broken]
    assert attempt.weight is None
    assert (attempt.training_mu2 + attempt.holdout_mu2 > 0) == has_sent_its_key
    assert 0.9 < view.privacy.epsilon <= 1


def test_a_bank_that_restarts_between_its_key_and_its_release_breaks_nothing(consortium):
    group = consortium()
    group.submit(secure_aggregation=True)
    group.until("training")
    group.step()
    group.restart("bank-1")
    assert group.finish().state == "finished"
    assert {row.state for row in group.rounds()} == {"committed"}


def test_attempts_are_capped(consortium):
    group = consortium(8)
    group.submit(secure_aggregation=True, quorum=3)
    group.until("training")
    for name in group.names[:4]:
        group.step(name)
        group.pass_deadline()
    assert "abandoned" in group.view().reason


def test_the_robust_rule_runs_across_groups_and_never_decays_into_a_mean(consortium):
    group = consortium(9)
    group.submit(secure_aggregation=True)
    group.until("training")
    assert [len(roster) for roster in parse_task(group.rounds()[-1].task).rosters] == [3, 3, 3]
    assert group.view().tolerance == 1

    view = group.finish("bank-0")

    assert view.state == "failed"
    assert "needs 3 full groups" in view.reason


def test_an_unusable_masking_key_costs_its_sender_and_no_honest_peer(consortium):
    group = consortium(5)
    group.submit(secure_aggregation=True)
    group.until("training")
    share, link, sign = (
        group.bank("bank-4").answer(group.task("bank-4")),
        group.links["bank-4"],
        group.signers["bank-4"].sign,
    )
    with pytest.raises(Invalid, match="the limit is 2000"):
        link.send_key_share(sign(share.model_dump_json().ljust(2000) + "junk"))
    link.send_key_share(sign(share.model_copy(update={"masking_key": "00" * 32}).model_dump_json()))
    view = group.finish()
    assert view.state == "finished"
    assert [bank.bank for bank in view.banks if bank.state == "left"] == ["bank-4"]


def test_a_key_that_comes_at_the_last_moment_leaves_the_roster_its_time(consortium):
    group = consortium()
    group.submit(secure_aggregation=True)
    group.until("training")
    group.step("bank-2")
    with group.database.write() as transaction:
        transaction.connection.execute(rounds.update().filter_by(state="open").values(deadline=0))
    group.clients["bank-2"].step()
    group.engine.advance()
    assert group.finish().state == "finished"


@pytest.mark.parametrize(("banks", "silent", "policy"), [(3, (), {"peers": {}}), (9, ("bank-0",), {})])
def test_a_run_whose_sums_cannot_be_formed_fails_before_anyone_pays(consortium, banks, silent, policy):
    group = consortium(banks, **policy)
    group.submit(secure_aggregation=True)
    view = group.finish(*silent)
    assert (view.state, view.privacy.epsilon) == ("failed", 0)
    assert "bank-0: " in view.reason


def test_a_bank_that_changes_its_signing_key_costs_no_peer_its_place(consortium):
    group = consortium(5)
    group.submit(secure_aggregation=True)
    group.until("training")
    signer = group.signers["bank-4"] = Signer()
    with group.database.write() as transaction:
        change(transaction, "bank-4", public_key=signer.public_key)
    group.links["bank-4"] = DirectLink(group.database, group.tokens["bank-4"])
    group.restart("bank-4")
    view = group.finish()
    assert view.state == "finished"
    assert [bank.bank for bank in view.banks if bank.state == "left"] == ["bank-4"]
