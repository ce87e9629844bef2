"""What is drawn for a unit depends on that unit and the run's secret, and on no other unit."""

import numpy as np
import pytest

from participant.privacy.deck import Preparation
from participant.privacy.snapshot import Snapshot
from tests.privacy.neighbours import SECRET, make_records, only

AS_THEY_ARE = Preparation(key=None, make=lambda block, draws: block, piece_rows=50)


def numbered(unit):
    """Column 0 names the row."""
    records = make_records(unit)
    records.values[:, 0] = np.arange(len(records.labels))
    return records


def fates(records, secret=SECRET, epoch=0):
    """Each row's batch, or "holdout"."""
    snapshot = Snapshot(records, secret)
    places = [("holdout", snapshot.blocks("holdout")), *enumerate(snapshot.deck(AS_THEY_ARE).deal(epoch, 4))]
    found = [(row, place) for place, blocks in places for block in blocks for row in block.values[:, 0]]
    assert len(found) == len(records.labels), "a row is in two places, or in none"
    return dict(found)


@pytest.mark.parametrize("unit", ["row", "customer"])
def test_a_units_part_and_batch_are_the_same_in_any_company_and_order(unit):
    records = numbered(unit)
    rows = np.random.default_rng(0).permutation(len(records.labels))[:300]
    assert fates(only(records, rows)).items() <= fates(records).items()


def test_a_customers_rows_stay_together():
    records = numbered("customer")
    pairs = {(records.customers[int(row)], place) for row, place in fates(records).items()}
    assert len(pairs) == len(records.customer_names)


def test_each_epoch_draws_new_batches_and_keeps_the_holdout():
    first, second = (fates(numbered("row"), epoch=epoch) for epoch in range(2))
    assert all((first[row] == "holdout") == (second[row] == "holdout") for row in first)
    assert np.mean([first[row] == "holdout" for row in first]) == pytest.approx(0.2, abs=0.05)
    assert np.mean([first[row] == second[row] for row in first]) == pytest.approx(0.2 + 0.8 / 4, abs=0.07)


def test_the_coordinator_cannot_foretell_a_runs_draws(mock):
    holdouts = []
    for coordinator in (mock(), mock()):
        run = coordinator.start(seed=7).run
        places = fates(numbered("row"), coordinator.banks["a"].ledger.open_run(run).secret)
        holdouts.append({row for row, place in places.items() if place == "holdout"})
    assert len(holdouts[0] & holdouts[1]) < 0.6 * len(holdouts[0])
