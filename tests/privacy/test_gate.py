"""The noise, the charge and the arithmetic, measured from outside."""

import math
from dataclasses import replace

import numpy as np
import pytest

from participant.privacy.clipping import BoundedSum, Contributions
from participant.privacy.deck import Preparation
from participant.privacy.gate import Gate
from participant.privacy.snapshot import BLOCK_ROWS, Records, Snapshot
from participant.work import prepare
from shared.accounting import Cost, epsilon_of
from shared.errors import Declined
from shared.queries.counts import Counts
from shared.queries.histogram import Cells, Histogram
from tests.privacy.mock_coordinator import make_terms, measure
from tests.privacy.neighbours import COLUMNS, SECRET, make_records

SIGMA = 4.2247  # for sensitivity 1 at ε = 1 and δ = 1e-6, by dp-accounting's `get_sigma_gaussian`
NOISE_ALONE = Histogram(inputs=COLUMNS, cells=(Cells(input=0, edges=range(-300, 0)),) * 100)  # no record is negative
AS_THEY_ARE = Preparation(key=None, make=lambda block, draws: block, piece_rows=100)
COUNTS = prepare(Counts(), None)


def open_gate(unit="row", records=None, mu2=1e4):
    snapshot = Snapshot(make_records(unit) if records is None else records, SECRET)
    return Gate(snapshot, make_terms(unit), Cost.on("all", mu2))


def noise_in(release):
    return release.sums["sum"].reshape(100, -1)[:, :300].ravel() / NOISE_ALONE.bound


@pytest.mark.parametrize(
    ("unit", "options", "sigmas"),
    [("row", {}, 1), ("customer", {}, 1), ("institution", {}, 2), ("customer", {"banks_per_customer": 9}, 3)],
)
def test_a_whole_budget_buys_the_gaussian_noise_that_epsilon_and_the_unit_call_for(mock, unit, options, sigmas):
    coordinator = mock(unit=unit)
    noise = noise_in(coordinator.ask(measure(NOISE_ALONE, coordinator.start(**options).cap))) / (sigmas * SIGMA)
    # Each tolerance is 6 standard errors.
    assert noise.std() == pytest.approx(1, abs=0.025)
    assert np.mean(noise**4) == pytest.approx(3, abs=0.35)
    assert np.mean(noise[1:] * noise[:-1]) == pytest.approx(0, abs=0.035)


def test_noise_follows_from_nothing_that_the_coordinator_knows_or_the_ledger_keeps(mock, known_secret):
    twins = [mock(), mock()]
    for coordinator in twins:
        coordinator.start(seed=7)
    first, second = (noise_in(coordinator.ask(measure(NOISE_ALONE))) for coordinator in twins)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.035


@pytest.mark.parametrize("mu2", [1e-9, 1e-3, 1e4])
def test_releases_lie_on_a_fine_grid_that_the_sensitivity_covers(mu2):
    query = prepare(NOISE_ALONE, None)
    mechanism = make_terms().mechanism(query.bound, query.length, mu2)
    steps = open_gate("customer").sums("all", [(query, mu2)])[0] / mechanism.grid
    assert (steps == np.rint(steps)).all()
    assert math.log2(mechanism.grid).is_integer()
    assert mechanism.grid <= mechanism.sigma * 2**-20
    assert mechanism.sigma * math.sqrt(mu2) >= query.bound + mechanism.grid * math.sqrt(query.length)


def test_every_way_through_the_gate_is_paid_from_the_tasks_allowance():
    ways = {
        "row": [
            lambda gate: gate.sums("training", [(COUNTS, 0.6)]),
            lambda gate: gate.epoch(AS_THEY_ARE, 0, 2, 0.6),
        ],
        "institution": [lambda gate: gate.update(lambda loads, draws: np.ones(2), 1.0, 2, 0.6)],
    }
    for unit, calls in ways.items():
        for call in calls:
            call(gate := open_gate(unit, mu2=1))
            with pytest.raises(Declined, match="more than it declared"):
                call(gate)


def test_queries_that_share_a_pass_are_each_paid_for():
    with pytest.raises(Declined, match="more than it declared"):
        open_gate(mu2=1).sums("training", [(COUNTS, 0.6), (COUNTS, 0.6)])


def test_an_epoch_serves_each_unit_once_and_each_batch_once():
    batches = list(open_gate().epoch(AS_THEY_ARE, 0, 5, 1e4))
    served = sum(batch(COUNTS) for batch in batches)
    assert served == pytest.approx(open_gate().sums("training", [(COUNTS, 1e4)])[0], abs=0.3)
    with pytest.raises(IndexError):
        batches[0](COUNTS)


@pytest.mark.parametrize("unit", ["row", "customer"])
def test_free_training_and_so_ordinary_smote_is_refused_for_units_below_the_institution(unit):
    with pytest.raises(Declined, match="no guarantee"):
        open_gate(unit).update(lambda loads, draws: pytest.fail("it was shown the records"), 1.0, 2, 1.0)


def test_an_institutions_batches_do_not_pass_for_separate_units():
    with pytest.raises(Declined, match="not separate units"):
        open_gate("institution").epoch(AS_THEY_ARE, 0, 2, 1.0)


@pytest.mark.parametrize(("update", "expected"), [((30, 40), (0.6, 0.8)), ((np.nan, 1), (0, 0)), ((np.inf, 1), (0, 0))])
def test_an_institutions_update_is_clipped_whole_and_counts_as_zero_unless_finite(update, expected):
    released = open_gate("institution").update(lambda loads, draws: np.array(update, float), 1.0, 2, 1e4)
    assert released == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("norm", [np.nan, np.inf])
def test_a_unit_whose_contribution_is_not_finite_counts_as_zero(norm):
    def frauds_overflow(block):
        return Contributions(np.where(block.labels, norm, 1.0), COUNTS.contribute(block).total)

    released = open_gate().sums("all", [(BoundedSum(frauds_overflow, 1.0, 2), 1e4)])[0]
    assert released == pytest.approx([np.sum(~make_records("row").labels), 0], abs=0.1)


def test_a_customer_counts_once_however_many_rows_they_have_and_wherever_those_are():
    rows = 5 * BLOCK_ROWS
    records = Records(np.random.default_rng(0).random((rows, 4)), np.arange(rows) % 2 == 0)
    records = replace(records, customers=np.arange(rows) % 3, customer_names=["a", "b", "c"])
    assert open_gate("customer", records).sums("all", [(COUNTS, 1e4)])[0] == pytest.approx([1.5, 1.5], abs=0.1)


@pytest.mark.parametrize(("unit", "parts_add_up"), [("row", False), ("customer", False), ("institution", True)])
def test_training_and_holdout_each_get_the_budget_unless_they_are_one_unit(mock, unit, parts_add_up):
    coordinator = mock(unit=unit)
    cap = coordinator.start().cap
    assert coordinator.ask(measure(mu2=cap, part="training")).declined is None
    assert bool(coordinator.ask(measure(mu2=cap, part="holdout")).declined) == parts_add_up
    assert coordinator.ask(measure(mu2=cap / 100, part="all")).declined
    assert epsilon_of(coordinator.spent(), 1e-6) == pytest.approx(1)
