import sqlite3
from contextlib import closing

import pytest

from fedvigil.hosting.coordinator import CoordinatorHome
from shared.errors import SettingsError, StorageError
from tests.hosted import Hosted, command


@pytest.mark.parametrize("is_moving_to_postgres", [True, False])
def test_a_run_carries_on_from_a_backup_on_the_other_kind_of_database(tmp_path, postgres_url, is_moving_to_postgres):
    first, second = ("coordinator.db", postgres_url)[:: 1 if is_moving_to_postgres else -1]
    with Hosted(tmp_path / "old", "https", first) as old:
        home, run = old.join("north"), old.start()
        with old.client(home) as client:
            for _ in range(2):
                client.step(25)
        command("coordinator", "backup", tmp_path / "backup", "--home", old.home.folder)
        with pytest.raises(StorageError, match="already holds a consortium"):
            old.home.restore(tmp_path / "backup")
    with Hosted(tmp_path / "new", "https", second, restoring=(tmp_path / "backup", old)) as new:
        view = new.finish(run, home)
        assert view.state == "finished"
        assert home.budget().epsilon_spent == pytest.approx(view.privacy.epsilon)
        assert new.finish(new.start(), home).state == "finished"
        assert len(new.events("database.restored")) == 1
        assert new.faults() == []


def test_a_changed_or_unfinished_backup_is_not_restored(tmp_path):
    old, new = (CoordinatorHome(tmp_path / name, url="https://hub.example") for name in ("old", "new"))
    old.initialise()
    old.back_up(backup := tmp_path / "backup")
    with pytest.raises(SettingsError, match="not empty"):
        old.back_up(backup)
    with closing(sqlite3.connect(backup / "coordinator.db")) as database, database:
        database.execute("UPDATE principals SET role = 'auditor'")
    with pytest.raises(StorageError, match="does not verify"):
        new.restore(backup)
    (backup / "backup.json").unlink()
    with pytest.raises(SettingsError, match="not a whole backup"):
        new.restore(backup)
    assert not new.folder.exists()
