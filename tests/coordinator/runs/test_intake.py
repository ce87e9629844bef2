import json

import numpy as np
import pytest

from shared.errors import Forbidden, Invalid
from shared.signing import Signer


def each_sum(change):
    return lambda release: {name: change(values) for name, values in release.sums.items()}


def first_value(value):
    return each_sum(lambda values: np.concatenate([[value], values[1:]]))


FAULTS = {
    "nan": ({"sums": first_value(np.nan)}, "NaN or infinity"),
    "infinity": ({"sums": first_value(-np.inf)}, "NaN or infinity"),
    "huge": ({"sums": first_value(1e308)}, "holds 1e+308"),
    "would broadcast": ({"sums": each_sum(lambda values: values[:1])}, "has 1 values"),
    "longer": ({"sums": each_sum(lambda values: np.append(values, 0.0))}, "the task asked for"),
    "other names": ({"sums": {"weights": np.zeros(3)}}, "holds the sums ['weights']"),
    "other task": ({"task_hash": "0" * 64}, "another task"),
    "other bank": ({"bank": "bank-1"}, "names the bank"),
    "other protocol": ({"protocol": 99}, "protocol 99"),
    "too little noise": ({"sharers": 3}, "counts on 3 banks"),
}


@pytest.mark.parametrize(("changes", "reason"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_release_is_refused_and_logged_and_the_round_goes_on(consortium, changes, reason):
    group = consortium()
    group.submit()
    group.until("training")
    number = group.view().round

    receipt = group.links["bank-0"].send_release(group.forge("bank-0", **changes))

    assert not receipt.accepted
    assert reason in receipt.reason
    assert group.step().round == number + 1
    assert [(event.bank, event.details["reason"]) for event in group.events("release.refused")] == [
        ("bank-0", receipt.reason)
    ]
    view = group.finish()
    assert view.state == "finished"
    assert np.isfinite(group.model().margins(group.records["bank-1"].values)).all()
    assert view.banks[0].privacy.epsilon == view.banks[1].privacy.epsilon, "a refused release was still paid for"


def test_a_matrix_in_place_of_a_vector_ends_that_banks_turn(consortium):
    group = consortium()
    group.submit()
    group.until("training")
    number = group.view().round
    release = json.loads(group.forge("bank-0").body)
    release["sums"] = {name: [[1.0], [2.0]] for name in release["sums"]}

    receipt = group.links["bank-0"].send_release(group.signers["bank-0"].sign(json.dumps(release)))

    assert "malformed" in receipt.reason
    assert group.step().round == number + 1


def test_what_is_not_a_signed_release_is_refused_and_leaves_the_turn_open(consortium):
    group = consortium()
    group.submit()
    link = group.links["bank-0"]
    with pytest.raises(Forbidden, match="not signed by the key on record"):
        link.send_release(Signer().sign(group.forge("bank-0").body))
    with pytest.raises(Invalid, match="malformed"):
        link.send_release(group.signers["bank-0"].sign("[" * 10_000))
    assert link.send_release(group.forge("bank-0")).accepted


@pytest.mark.parametrize("stage", ["counts", "bins", "training"])
@pytest.mark.parametrize("aggregator", ["default", "mean", "median"])
def test_releases_of_exactly_zero_complete_the_round(consortium, stage, aggregator):
    group = consortium()
    group.submit(aggregator=aggregator)
    group.until(stage)
    for name in group.names:
        assert group.links[name].send_release(group.forge(name, sums=each_sum(np.zeros_like))).accepted
    assert group.finish().state == "finished"
    assert np.isfinite(group.model().margins(group.records["bank-1"].values)).all()


def test_a_repeat_changes_nothing_and_a_second_answer_is_refused(consortium, database_location):
    group = consortium(location=database_location)
    group.submit()
    group.until("training")
    link = group.links["bank-0"]
    release, other = group.forge("bank-0"), group.forge("bank-0", sums=each_sum(np.negative))
    receipt = link.send_release(release)
    group.step()
    before = group.contributions(), group.events("release.accepted")

    assert link.send_release(release) == receipt
    assert link.send_release(other).reason == "this bank already answered that round"
    assert (group.contributions(), group.events("release.accepted")) == before


def test_last_rounds_release_is_refused_as_stale_but_still_counts_as_spent(consortium):
    group = consortium()
    group.submit()
    group.until("training")
    late = group.forge("bank-0")
    group.step("bank-0")
    group.pass_deadline()

    receipt = group.links["bank-0"].send_release(late)

    assert "stale" in receipt.reason
    [stale] = [it for it in group.contributions("bank-0") if it.state == "refused"]
    assert stale.weight is None
    assert stale.training_mu2 > 0
    assert group.finish().state == "finished"
    assert group.contributions("bank-0")[-1].state == "accepted"
