"""Nothing leaves unpaid, and no new file, restart or backup makes a budget new."""

import shutil

import pytest

from shared.errors import StaleLedger, StorageError
from tests.privacy.mock_coordinator import measure
from tests.privacy.neighbours import make_records, with_unit


def test_a_release_that_the_ledger_cannot_record_is_not_sent(mock):
    coordinator = mock()
    coordinator.start()
    coordinator.banks["a"].ledger.rows("PRAGMA query_only = ON")
    with pytest.raises(StorageError, match="nothing is sent"):
        coordinator.ask(measure())


def test_a_run_does_not_go_on_with_other_records(mock):
    coordinator = mock()
    coordinator.start()
    coordinator.restart()
    assert coordinator.ask(measure()).declined is None
    coordinator.records = with_unit(coordinator.records, "training")
    coordinator.restart()
    coordinator.assert_declines(coordinator.task(measure()), "leaves the run")


def test_a_new_file_of_the_same_population_is_no_new_budget(mock, caplog):
    coordinator = mock(lifetime_epsilon=1)
    coordinator.ask(measure(mu2=coordinator.start().cap))
    coordinator.records = make_records("row", seed=5)
    coordinator.restart()
    assert "only its operator can raise" in coordinator.offer(coordinator.terms("b" * 16)).declined
    coordinator.restart(lifetime_epsilon=2)
    assert coordinator.offer(coordinator.terms("b" * 16)).declined is None
    assert "changed the policy: {'lifetime_epsilon': 2.0}" in caplog.text


def test_a_ledger_from_a_backup_stops_at_a_release_that_it_lacks(mock):
    coordinator = mock()
    coordinator.start()
    folder, backup = coordinator.folder / "a", coordinator.folder / "backup"
    shutil.copytree(folder, backup)
    last = coordinator.banks["a"].answer(coordinator.task(measure()))
    coordinator.banks["a"].check_ledger(last)
    coordinator.banks["a"].ledger.close()
    shutil.copytree(backup, folder, dirs_exist_ok=True)
    coordinator.restart()
    with pytest.raises(StaleLedger):
        coordinator.banks["a"].check_ledger(last)
