"""A coordinator that tries to get one bank's part of a secure sum, which carries only a share of the noise."""

import numpy as np
import pytest

from shared.protocol.exchange import KeyShare
from shared.queries.histogram import Cells, Histogram
from shared.signing import Signer
from tests.privacy.mock_coordinator import measure, unmask
from tests.privacy.neighbours import COLUMNS

# No record is negative, so all but the last cells of each entry hold noise alone.
EMPTY_CELLS = Histogram(inputs=COLUMNS, cells=(Cells(input=0, edges=range(-300, 0)),) * 20)
WORK = measure(EMPTY_CELLS)
ROSTER = tuple("abcde")


@pytest.fixture
def coordinator(mock):
    return mock(ROSTER, allow_shared_noise=True)


def masked_task(coordinator, roster=ROSTER):
    task = coordinator.task(WORK, rosters=(tuple(roster),))
    return task, [coordinator.key_share(task, name) for name in roster]


def resigned(share, signer, **changes):
    return signer.sign(KeyShare.model_validate_json(share.body).model_copy(update=changes).model_dump_json())


def test_a_task_stripped_of_its_masks_is_refused(coordinator):
    coordinator.start(secure_aggregation=True)
    coordinator.assert_declines(coordinator.task(WORK), "is not masked")
    with_counts = WORK.model_copy(update={"requests": WORK.requests | {"counts": measure(part="all").requests["sum"]}})
    coordinator.assert_declines(coordinator.task(with_counts), "is not masked")


@pytest.mark.parametrize("roster", ["a", "ab", "aab", "abb", "bcd", "abz"])
def test_a_sum_too_small_to_hide_in_is_refused(coordinator, roster):
    coordinator.start(secure_aggregation=True)
    coordinator.assert_declines(coordinator.task(WORK, rosters=(tuple(roster),)), "at least 3 banks")


def test_invented_peers_are_refused(coordinator):
    banks = ("a", "ghost", "phantom")
    terms = coordinator.terms(secure_aggregation=True).model_copy(update={"banks": banks, "groups": (banks,)})
    assert "pins no identity for ['ghost', 'phantom']" in coordinator.offer(terms).declined


def test_a_peer_that_is_unpinned_after_the_offer_is_refused(coordinator):
    coordinator.start(secure_aggregation=True)
    coordinator.restart("a", peers={})
    coordinator.assert_declines(coordinator.task(WORK, rosters=(ROSTER,)), "pins no identity")


def test_a_key_in_a_real_peers_name_needs_that_peers_signature(coordinator):
    coordinator.start(secure_aggregation=True)
    task, shares = masked_task(coordinator)
    claimed = resigned(shares[-1], Signer()).model_copy(update={"key": shares[-1].key})
    for forged in (resigned(shares[-1], Signer()), resigned(shares[-1], coordinator.signers["b"]), claimed):
        coordinator.assert_declines(task, "not signed by the identity", key_shares=[*shares[:-1], forged])


def test_no_peer_of_the_roster_can_be_left_out_or_counted_twice(coordinator):
    coordinator.start(secure_aggregation=True)
    task, shares = masked_task(coordinator)
    for chosen in (shares[:1], shares[:-1], shares[1:], [*shares[:-1], shares[1]]):
        coordinator.assert_declines(task, "not exactly those of the roster", key_shares=chosen)


def test_peers_that_were_given_another_task_are_not_counted_on(coordinator):
    coordinator.start(secure_aggregation=True)
    task, shares = masked_task(coordinator)
    _, of_another_round = masked_task(coordinator)
    less_noise = coordinator.task(measure(EMPTY_CELLS, mu2=0.05), rosters=(ROSTER,), round=1)
    for last in (of_another_round[-1], coordinator.key_share(less_noise, "e")):
        coordinator.assert_declines(task, "was given another task", key_shares=[*shares[:-1], last])


def test_peers_that_were_given_other_terms_are_not_counted_on(coordinator):
    coordinator.restart("e", allow_no_privacy=True)
    for name in ROSTER:
        coordinator.offer(coordinator.terms(secure_aggregation=True, privacy=name != "e"), name)
    task, shares = masked_task(coordinator)
    coordinator.assert_declines(task, "or other terms", key_shares=shares)


def test_a_colluding_peer_cannot_talk_a_bank_into_less_noise(coordinator):
    coordinator.start(secure_aggregation=True)
    task, shares = masked_task(coordinator)
    boasts = [
        resigned(share, coordinator.signers[name], sharers=500) for name, share in zip(ROSTER, shares, strict=True)
    ]
    coordinator.assert_declines(task, "not exactly those of the roster", key_shares=boasts)
    assert coordinator.send(task, key_shares=[shares[0], *boasts[1:]]).sharers == 4


@pytest.mark.parametrize(("roster", "careful_colluders"), [("abcde", 1), ("abc", 1), ("abcde", 3)])
def test_the_honest_banks_of_any_roster_add_the_full_noise_between_them(coordinator, roster, careful_colluders):
    coordinator.restart("c", colluders=careful_colluders)
    terms = coordinator.start(secure_aggregation=True)
    task, shares = masked_task(coordinator, roster)
    total = unmask([coordinator.send(task, name, shares) for name in roster], WORK.grid("sum", terms))
    noise = total.reshape(20, -1)[:, :300]
    honest_variance = noise.var() * (len(roster) - careful_colluders) / len(roster)
    assert honest_variance == pytest.approx(20 / 1e-3, rel=0.12)  # 6 standard errors


def test_a_sum_that_lacks_one_bank_is_as_random_as_the_masks(coordinator):
    coordinator.start(secure_aggregation=True)
    partial_sums = []
    for _ in range(2):
        task, shares = masked_task(coordinator)
        partial_sums.append(unmask([coordinator.send(task, name, shares) for name in "abcd"], 2.0**-63))
    # Even over −1 to 1; and masks that were used twice would cancel in the difference.
    assert np.abs(partial_sums[0]).mean() == pytest.approx(1 / 2, abs=0.03)
    assert np.abs(partial_sums[0] - partial_sums[1]).mean() == pytest.approx(2 / 3, abs=0.05)


def test_noise_is_shared_only_with_the_policys_leave(mock):
    coordinator = mock(ROSTER)
    coordinator.start(secure_aggregation=True)
    task, shares = masked_task(coordinator)
    assert coordinator.send(task, key_shares=shares).sharers == 1
